#!/bin/sh
# Runs nginx as a sweep's `server_command`. ML-KEM and ML-DSA need an nginx built with OpenSSL 3.5 or later.
set -eu
verify=${PQTTLB_CLIENT_ROOT:+"ssl_verify_client on; ssl_verify_depth 7; ssl_client_certificate \"$PQTTLB_CLIENT_ROOT\";"}
staple=${PQTTLB_OCSP:+"ssl_stapling on; ssl_stapling_file \"$PQTTLB_OCSP\";"}
cat >"$TMPDIR/nginx.conf" <<END
daemon off;
master_process off;
# When pqttlb runs without root, its user namespace has only one user, and that user is named root.
user root root;
pid "$TMPDIR/pid";
events {}
http {
    access_log off;
    client_body_temp_path "$TMPDIR";
    fastcgi_temp_path "$TMPDIR";
    proxy_temp_path "$TMPDIR";
    scgi_temp_path "$TMPDIR";
    uwsgi_temp_path "$TMPDIR";
    server {
        listen $PQTTLB_SERVER:$PQTTLB_PORT ssl;
        ssl_protocols TLSv1.3;
        ssl_ecdh_curve $PQTTLB_GROUP;
        ssl_certificate "$PQTTLB_CHAIN";
        ssl_certificate_key "$PQTTLB_KEY";
        # OpenSSL cannot rate the proof in a Merkle Tree Certificate, and so loads one only at security level 0.
        ssl_ciphers DEFAULT@SECLEVEL=0;
        $verify
        $staple
        root "$PQTTLB_PAYLOADS";
    }
}
END
exec nginx -e stderr -c "$TMPDIR/nginx.conf"
