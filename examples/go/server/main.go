// This program serves files with Go's HTTP server, as a sweep's `server_command`.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"log"
	"net"
	"net/http"
	"os"
)

var groups = map[string]tls.CurveID{
	"x25519":         tls.X25519,
	"secp256r1":      tls.CurveP256,
	"secp384r1":      tls.CurveP384,
	"secp521r1":      tls.CurveP521,
	"X25519MLKEM768": tls.X25519MLKEM768,
}

func main() {
	group, isKnown := groups[os.Getenv("PQTTLB_GROUP")]
	if !isKnown {
		log.Fatal("this server has no ", os.Getenv("PQTTLB_GROUP"))
	}
	identity, err := tls.LoadX509KeyPair(os.Getenv("PQTTLB_CHAIN"), os.Getenv("PQTTLB_KEY"))
	check(err)
	config := &tls.Config{Certificates: []tls.Certificate{identity}, CurvePreferences: []tls.CurveID{group}}
	if path := os.Getenv("PQTTLB_CLIENT_ROOT"); path != "" {
		root, err := os.ReadFile(path)
		check(err)
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		config.ClientCAs.AppendCertsFromPEM(root)
	}
	server := http.Server{
		Addr:      net.JoinHostPort(os.Getenv("PQTTLB_SERVER"), os.Getenv("PQTTLB_PORT")),
		Handler:   http.FileServer(http.Dir(os.Getenv("PQTTLB_PAYLOADS"))),
		TLSConfig: config,
	}
	check(server.ListenAndServeTLS("", ""))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
