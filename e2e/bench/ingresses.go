// What Ingresses cost beside HTTPRoutes, and how both grow when each host has a certificate.

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const ingressClass = `apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: bench}
spec:
  controller: chancery.dev/ingress-controller
  parameters: {apiGroup: gateway.networking.k8s.io, kind: Gateway, name: bench, namespace: default, scope: Namespace}
`

// footprint is that of one folder, served from cold.
type footprint struct{ cpu, own, inProxy sample }

func ingresses(size size) {
	routes := measure(size.runs, appsOf("routes", size.routes, func(name string) string { return serviceRoute(name, "bench", name) }))
	plain := measure(size.runs, appsOf("ingresses", size.routes, func(name string) string { return ingressManifest(name, "") }))
	table(grouped(size.routes)+" hosts, each with a Service", "", "HTTPRoutes", "Ingresses")
	row("Chancery's CPU until a proxy is ready", routes.cpu, plain.cpu, atMost(100*plain.cpu.over(routes.cpu), 120, "%"))
	row("Chancery's memory", routes.own, plain.own, atMost(100*plain.own.over(routes.own), 120, "%"))
	row("Envoy's memory", routes.inProxy, plain.inProxy, atMost(100*plain.inProxy.over(routes.inProxy), 120, "%"))

	table("Each host with a certificate", "", grouped(size.routes/20)+" hosts", grouped(size.routes/2)+" hosts")
	for _, shape := range []struct {
		name string
		app  func(string) string
	}{{"Ingresses", securedIngress}, {"ListenerSets", securedRoute}} {
		few := measure(1, appsOf("few-"+shape.name, size.routes/20, shape.app))
		many := measure(1, appsOf("many-"+shape.name, size.routes/2, shape.app))
		row(shape.name+": Chancery's CPU", few.cpu, many.cpu, atMost(many.cpu.over(few.cpu), 12, "×"))
		row(shape.name+": Chancery's memory", few.own, many.own, atMost(many.own.over(few.own), 12, "×"))
		row(shape.name+": Envoy's memory", few.inProxy, many.inProxy, atMost(many.inProxy.over(few.inProxy), 12, "×"))
	}
	var few, many sample
	few.addTime(timed(func() { output(*chanceryBin, "convert", filepath.Join(scratch, "few-Ingresses")) }))
	many.addTime(timed(func() { output(*chanceryBin, "convert", filepath.Join(scratch, "many-Ingresses")) }))
	row("Converting the Ingresses", few, many, atMost(many.over(few), 12, "×"))
}

// appsOf writes a folder with a Gateway that has both ports, and a file for each app.
func appsOf(folder string, count int, app func(name string) string) string {
	secure := "}, {name: https, protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: default}]}}]\n  allowedListeners: {namespaces: {from: Same}}"
	gateway := strings.Replace(gatewayManifest, "}]", secure, 1)
	save(folder+"/gateway.yaml", strings.Join([]string{gateway, ingressClass, certificateOf("default")}, "---\n"))
	for index := range count {
		name := appName(index)
		save(folder+"/"+name+".yaml", strings.Join([]string{app(name), serviceManifest(name), sliceManifest(name, 8000)}, "---\n"))
	}
	return filepath.Join(scratch, folder)
}

func measure(runs int, folder string) (f footprint) {
	for range runs {
		c := contend(*chanceryBin, folder, 0)
		f.cpu.addTime(c.chancery.cpu())
		f.own.addMemory(c.chancery.residentKiB())
		f.inProxy.addMemory(c.envoy.residentKiB())
		c.stop()
		check(os.RemoveAll(folder + "127.0.1.1"))
	}
	return f
}

func ingressManifest(name, more string) string {
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %s}
spec:
  ingressClassName: bench
  rules:
    - host: %s
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: %[1]s, port: {number: 80}}}}]
%[3]s`, name, hostOf(name), more)
}

func securedIngress(name string) string {
	return ingressManifest(name, fmt.Sprintf("  tls: [{hosts: [%s], secretName: %s}]\n---\n", hostOf(name), name)) + certificateOf(name)
}

func securedRoute(name string) string {
	return serviceRoute(name, name+", kind: ListenerSet", name) + fmt.Sprintf(`---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: %s}
spec:
  parentRef: {name: bench}
  listeners: [{name: https, protocol: HTTPS, port: 8443, hostname: %s, tls: {certificateRefs: [{name: %[1]s}]}}]
---
`, name, hostOf(name)) + certificateOf(name)
}

// certificateOf is a Secret with a certificate for an app's host.
func certificateOf(name string) string {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{hostOf(name)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	encode := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	certificate := encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\ndata: {tls.crt: %s, tls.key: %s}\n",
		name, certificate, encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))))
}
