// This program fetches a URL with Go's HTTP client, as a sweep's `client_command`.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	root, err := os.ReadFile(os.Getenv("PQTTLB_ROOT"))
	check(err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(root)
	if chain := os.Getenv("PQTTLB_CHAIN"); chain != "" {
		identity, err := tls.LoadX509KeyPair(chain, os.Getenv("PQTTLB_KEY"))
		check(err)
		config.Certificates = []tls.Certificate{identity}
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
	response, err := client.Get(os.Getenv("PQTTLB_URL"))
	check(err)
	if response.StatusCode != http.StatusOK {
		log.Fatal(response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
