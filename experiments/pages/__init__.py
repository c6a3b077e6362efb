"""Makes the pages that a sweep can load: from a HAR file, or from published figures."""
