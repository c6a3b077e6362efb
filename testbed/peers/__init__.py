"""The clients and servers: the endpoint's, and users' own."""
