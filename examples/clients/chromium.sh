#!/bin/sh
# Runs headless Chromium as a sweep's `client_command`, over TCP or QUIC. It needs certutil, of NSS's tools.
set -eu
# Chromium takes further roots from an NSS database in its home folder.
export HOME="$TMPDIR"
mkdir -p "$HOME/.pki/nssdb"
certutil -d "sql:$HOME/.pki/nssdb" -N --empty-password
certutil -d "sql:$HOME/.pki/nssdb" -A -n root -t C,, -i "$PQTTLB_ROOT"

# Chromium would save a body that is no page as a download, so a local page fetches it. To let that page read
# the body, the same-origin policy is turned off.
cat >"$TMPDIR/page.html" <<END
<script>
const request = new XMLHttpRequest();
request.open("GET", "$PQTTLB_URL", false);
request.send();
document.write("status=" + request.status);
</script>
END
origin=${PQTTLB_URL#https://}
origin=${origin%%/*}
case $origin in *:*) ;; *) origin=$origin:443 ;; esac
if [ "$PQTTLB_TRANSPORT" = quic ]; then transport=--origin-to-force-quic-on=$origin; else transport=--disable-quic; fi
set -- chromium --headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync --disable-breakpad --disable-web-security --user-data-dir="$TMPDIR/profile" "$transport" "$@" \
    --dump-dom "file://$TMPDIR/page.html"

# Chromium's sandbox does not work for root. Without root, pqttlb's user namespace calls its one user root, so
# Chromium gets a namespace in which that user has an ordinary number again.
if grep -q '^ *0  *0 ' /proc/self/uid_map; then
    set -- "$@" --no-sandbox
else
    set -- unshare --map-user=1000 --map-group=1000 "$@"
fi
"$@" | grep status=200
