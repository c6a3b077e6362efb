#!/bin/sh
# Runs Caddy as a sweep's `server_command`, over TCP or QUIC. Caddy has ML-KEM from 2.10 on, and no ML-DSA.
set -eu
group=$(echo "$PQTTLB_GROUP" | tr '[:upper:]' '[:lower:]')
if [ "$PQTTLB_TRANSPORT" = quic ]; then protocol=h3; else protocol=h1; fi
verify=${PQTTLB_CLIENT_ROOT:+"client_auth {
            mode require_and_verify
            trust_pool file \"$PQTTLB_CLIENT_ROOT\"
        }"}
cat >"$TMPDIR/Caddyfile" <<END
{
    admin off
    auto_https off
    ocsp_stapling off
    persist_config off
    storage file_system "$TMPDIR"
    servers {
        protocols $protocol
    }
}
https://:$PQTTLB_PORT {
    bind $PQTTLB_SERVER
    tls "$PQTTLB_CHAIN" "$PQTTLB_KEY" {
        protocols tls1.3
        curves $group
        $verify
    }
    root "$PQTTLB_PAYLOADS"
    file_server
}
END
XDG_DATA_HOME=$TMPDIR XDG_CONFIG_HOME=$TMPDIR exec caddy run --config "$TMPDIR/Caddyfile"
