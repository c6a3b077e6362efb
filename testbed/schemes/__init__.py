"""This package describes the signatures and KEMs that the TLS libraries lack, and builds liboqs for them."""
