"""Lists what real clients' hellos weigh, so that ours can be padded to match."""

# Each figure is the TLS bytes of a captured hello over TCP, less its real key shares and its server name. The
# captures are those in etc/client-simulation.txt of testssl.sh: Chromium 137, Firefox 137, Safari 26.4 and
# OpenSSL 3.5.
BYTES_BESIDE_KEY_SHARES = {"chrome": 445, "firefox": 551, "safari": 258, "openssl": 268}
# The hello must fit in one TLS record.
MAX_HELLO_BYTES = 8000
