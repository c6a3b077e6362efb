#!/bin/sh
# Runs curl as a sweep's `client_command`. ML-KEM and ML-DSA need a curl built with OpenSSL 3.5 or later.
set -eu
if [ -n "$PQTTLB_CHAIN" ]; then set -- "$@" --cert "$PQTTLB_CHAIN" --key "$PQTTLB_KEY"; fi
if [ "$PQTTLB_TRANSPORT" = quic ]; then set -- "$@" --http3-only; fi
exec curl --disable --silent --show-error --fail --output /dev/null --cacert "$PQTTLB_ROOT" \
    --curves "$PQTTLB_GROUP" "$@" "$PQTTLB_URL"
