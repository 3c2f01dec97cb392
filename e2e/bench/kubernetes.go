// A real API server on etcd, without nodes or controllers, and a small client for it.

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	apiURL       = "https://127.0.0.1:6443"
	routesPath   = "/apis/gateway.networking.k8s.io/v1/namespaces/default/httproutes"
	servicesPath = "/api/v1/namespaces/default/services"
	slicesPath   = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
	// writers is how many requests are in flight during a burst. Chancery writes as many statuses at a time.
	writers = 16
)

type cluster struct {
	etcd, server *process
	client       *http.Client
	token        string
}

// startCluster returns one that holds the CRDs and a Gateway. Chancery is not running yet.
func startCluster() *cluster {
	certificate, key := selfSigned()
	trusted := trusting(must(os.ReadFile(certificate)))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}
	c := &cluster{client: &http.Client{Transport: transport}, token: rand.Text()}
	check(os.Setenv("KUBECACHEDIR", must(os.MkdirTemp(scratch, "cache"))))
	check(os.Setenv("KUBECONFIG", save("kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: bench
clusters: [{name: bench, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: bench, context: {cluster: bench, user: admin}}]
`, apiURL, certificate, c.token))))

	// Waiting for a disk would only make Chancery's share of each time look smaller.
	c.etcd = start(kubernetesBin+"etcd", "--data-dir", must(os.MkdirTemp(scratch, "etcd")), "--unsafe-no-fsync")
	c.server = start(kubernetesBin+"kube-apiserver", "--etcd-servers", "http://127.0.0.1:2379",
		"--advertise-address", nodeIP, "--tls-cert-file", certificate, "--tls-private-key-file", key,
		"--token-auth-file", save("tokens.csv", c.token+",admin,admin,system:masters\n"),
		"--authorization-mode", "RBAC", "--service-cluster-ip-range", "10.96.0.0/16",
		"--service-account-issuer", apiURL, "--service-account-key-file", certificate, "--service-account-signing-key-file", key)
	await("the API server", func() bool {
		response, err := c.send("GET", "/readyz", "", "")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})

	create := []string{"create", "--validate=false", "--filename", save("crds.yaml", output(*chanceryBin, "crds"))}
	for _, file := range must(filepath.Glob(gatewayCRDs + "gateway.networking.*.yaml")) {
		if !strings.Contains(file, "_vap_") {
			create = append(create, "--filename", file)
		}
	}
	kubectl(create...)
	kubectl("wait", "--for", "condition=Established", "--timeout", patience.String(), "crds", "--all")
	kubectl("create", "--validate=false", "--filename", save("gateway.yaml", clusterManifests))
	return c
}

func (c *cluster) stop() {
	c.server.kill()
	c.etcd.kill()
}

// serve starts Chancery, and returns once it leads.
func (c *cluster) serve() *process {
	name := strings.ToLower(rand.Text())
	chancery := start(*chanceryBin, "serve", "--kubernetes", "--advertise-address", xdsAddress, "--pod-name", name)
	awaitReady("http://" + healthAddress + "/readyz")
	await("the Lease", func() bool {
		return strings.Contains(c.call("GET", "/apis/coordination.k8s.io/v1/namespaces/chancery-system/leases", "", ""), name)
	})
	return chancery
}

func kubectl(arguments ...string) string { return output(kubernetesBin+"kubectl", arguments...) }

func (c *cluster) create(collection, manifest string) {
	c.call("POST", collection, "application/yaml", manifest)
}

func (c *cluster) patch(path, patch string) {
	c.call("PATCH", path, "application/merge-patch+json", patch)
}

func (c *cluster) createService(name string) {
	c.create(servicesPath, serviceManifest(name))
	c.create(slicesPath, sliceManifest(name, backendPorts[0]))
}

func (c *cluster) moveEndpoint(service string, port int) {
	c.patch(slicesPath+"/"+service, fmt.Sprintf(`{"ports": [{"name": "http", "port": %d}]}`, port))
}

func (c *cluster) call(method, path, contentType, body string) string {
	response := must(c.send(method, path, contentType, body))
	defer response.Body.Close()
	answer := string(must(io.ReadAll(response.Body)))
	require(response.StatusCode < 300, "%s %s: %s", method, path, answer)
	return answer
}

func (c *cluster) send(method, path, contentType, body string) (*http.Response, error) {
	request := must(http.NewRequest(method, apiURL+path, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {contentType}}
	return c.client.Do(request)
}

// routeWatch knows when each route was first seen, and which are accepted.
type routeWatch struct {
	seen, accepted sync.Map
	acceptances    atomic.Int64
}

type routeEvent struct {
	Object struct {
		Metadata struct{ Name, ResourceVersion string }
		Status   struct {
			Parents []struct {
				Conditions []struct{ Type, Status string }
			}
		}
	}
}

func (c *cluster) watchRoutes() *routeWatch {
	watch, version := &routeWatch{}, "0"
	go func() {
		// The API server ends a watch whenever it falls behind.
		for !c.server.stopping.Load() {
			response, err := c.send("GET", routesPath+"?watch=true&resourceVersion="+version, "", "")
			if err != nil {
				continue
			}
			for events := json.NewDecoder(response.Body); ; {
				var event routeEvent
				if err := events.Decode(&event); err != nil {
					// A refusal is an object whose status is text.
					require(!errors.As(err, new(*json.UnmarshalTypeError)), "the API server refused the watch of routes")
					break
				}
				version = event.Object.Metadata.ResourceVersion
				watch.see(event)
			}
			_ = response.Body.Close()
		}
	}()
	return watch
}

func (w *routeWatch) see(event routeEvent) {
	w.seen.LoadOrStore(event.Object.Metadata.Name, time.Now())
	for _, parent := range event.Object.Status.Parents {
		for _, condition := range parent.Conditions {
			if condition.Type == "Accepted" && condition.Status == "True" {
				if _, known := w.accepted.LoadOrStore(event.Object.Metadata.Name, true); !known {
					w.acceptances.Add(1)
				}
			}
		}
	}
}

func (w *routeWatch) awaitAccepted(count int) {
	await("the routes' statuses", func() bool { return w.acceptances.Load() >= int64(count) })
}

// burst does the work for each index from first up to end, as fast as the API server takes it.
func burst(first, end int, work func(index int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for index := first + int(next.Add(1)) - 1; index < end; index = first + int(next.Add(1)) - 1 {
				work(index)
			}
		})
	}
	group.Wait()
}

func trusting(authority []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	require(pool.AppendCertsFromPEM(authority), "the authority has no certificate")
	return pool
}

// selfSigned returns the paths of a certificate for the API server and of its key, which also signs tokens.
func selfSigned() (certificate, key string) {
	signer := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kubernetes"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	write := func(name, kind string, der []byte) string {
		return save(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("api.crt", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer))),
		write("api.key", "EC PRIVATE KEY", must(x509.MarshalECPrivateKey(signer)))
}
