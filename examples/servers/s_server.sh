#!/bin/sh
# Runs `openssl s_server` as a sweep's `server_command`. ML-KEM and ML-DSA need OpenSSL 3.5 or later.
set -eu
# s_server reads the leaf certificate from one file and the rest of the chain from another, so the chain is split.
sed '1,/END CERTIFICATE/d' "$PQTTLB_CHAIN" >"$TMPDIR/issuers.pem"
if [ -s "$TMPDIR/issuers.pem" ]; then set -- "$@" -cert_chain "$TMPDIR/issuers.pem"; fi
if [ -n "$PQTTLB_CLIENT_ROOT" ]; then
    set -- "$@" -Verify 7 -verify_return_error -verifyCAfile "$PQTTLB_CLIENT_ROOT"
fi
if [ -n "$PQTTLB_OCSP" ]; then set -- "$@" -status_file "$PQTTLB_OCSP"; fi
cd "$PQTTLB_PAYLOADS"
# OpenSSL cannot rate the proof in a Merkle Tree Certificate, and so loads one only at security level 0.
exec openssl s_server -accept "$PQTTLB_SERVER:$PQTTLB_PORT" -tls1_3 -groups "$PQTTLB_GROUP" \
    -cert "$PQTTLB_CHAIN" -key "$PQTTLB_KEY" -cipher DEFAULT@SECLEVEL=0 -WWW -quiet "$@"
