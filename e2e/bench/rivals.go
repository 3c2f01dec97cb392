// The large cluster under Chancery, Envoy Gateway and Istio, each with its defaults and a new API server.
//
// Istio's configuration needs its own build of Envoy, so one scripted client stands for the proxy of all three.

package main

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/structpb"
)

const rivalsFolder = ".tools/rivals/"

// rival installs a control plane for the Gateway `bench`, and returns how to start it and how a proxy reaches it.
type rival func(*cluster) (begin func() *process, reach func() access)

func rivals(size size) {
	var served, reported, cpu, resident, peak, route, routeCPU, move, moveCPU [3]sample
	for side, install := range []rival{asChancery, envoyGateway, istio} {
		c := startCluster()
		begin, reach := install(c)
		burst(0, size.routes, func(index int) {
			c.createService(appName(index))
			c.create(routesPath, serviceRoute(appName(index), "bench", appName(index)))
		})
		watch, began, server := c.watchRoutes(), time.Now(), begin()
		proxy := follow(reach())
		await("all routes", func() bool { return proxy.count(".example.com", size.routes) })
		served[side].addTime(time.Since(began))
		watch.awaitAccepted(size.routes)
		reported[side].addTime(time.Since(began))
		rest(server)
		cpu[side].addTime(server.cpu())
		cost := func(times, cpu *sample, change func(), isThere func() bool) {
			before := server.cpu()
			change()
			times.addTime(timed(func() { await("the change", isThere) }))
			rest(server)
			cpu.addTime(server.cpu() - before)
		}
		for serial := range size.changes / 4 {
			name := appName(size.routes + serial)
			c.createService(name)
			rest(server)
			cost(&route[side], &routeCPU[side], func() { c.create(routesPath, serviceRoute(name, "bench", name)) },
				func() bool { return proxy.count(".example.com", size.routes+serial+1) })
			cost(&move[side], &moveCPU[side], func() { c.moveEndpoint(appName(serial), backendPorts[1]) },
				func() bool { return proxy.count(fmt.Sprint(":", backendPorts[1]), serial+1) })
		}
		resident[side].addMemory(server.residentKiB())
		peak[side].addMemory(server.peakKiB())
		proxy.close()
		server.kill()
		c.stop()
	}
	table(grouped(size.routes)+" routes, Services and EndpointSlices in a cluster", "", "Chancery", "Envoy Gateway", "Istio")
	compare := func(label string, all [3]sample) {
		row(label, all[0], all[1], all[2], atLeast(min(all[1].over(all[0]), all[2].over(all[0])), 1, "×"))
	}
	compare("From the start until a proxy has every route", served)
	compare("From the start until every route has its status", reported)
	compare("CPU until then", cpu)
	compare("A new route, until a proxy has it", route)
	compare("The same: CPU", routeCPU)
	compare("An endpoint change, until a proxy has it", move)
	compare("The same: CPU", moveCPU)
	compare("Resident at the end", resident)
	compare("Peak memory", peak)
}

// rest outlasts a debounce, and waits for a second with less than 5% of a core.
func rest(p *process) {
	await("a control plane to come to rest", func() bool {
		before := p.cpu()
		time.Sleep(time.Second)
		return p.cpu()-before < 50*time.Millisecond
	})
}

func asChancery(c *cluster) (func() *process, func() access) {
	return c.serve, func() access {
		authority, token := proxyCredentials()
		secured := credentials.NewTLS(&tls.Config{RootCAs: trusting(authority)})
		return access{xdsAddress, secured, token, &corev3.Node{Id: "bench", Cluster: gatewayName}}
	}
}

func envoyGateway(*cluster) (func() *process, func() access) {
	replaceGateway("envoy-gateway-system", "gateway.envoyproxy.io/gatewayclass-controller", "")
	kubectl("create", "--validate=false", "--filename", rivalsFolder+"envoy-gateway/charts/gateway-helm/charts/crds/crds/generated")
	output(rivalsFolder+"bin/envoy-gateway", "certgen", "--disable-topology-injector")
	certificate, key := must(os.ReadFile(filepath.Join(scratch, "api.crt"))), must(os.ReadFile(filepath.Join(scratch, "api.key")))
	save("certs/ca.crt", string(certificate))
	save("certs/tls.crt", string(certificate))
	save("certs/tls.key", string(key))
	config := save("gateway.config", `apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyGateway
gateway: {controllerName: gateway.envoyproxy.io/gatewayclass-controller}
provider: {type: Kubernetes, kubernetes: {proxyTopologyInjector: {disabled: true}}}
`)
	own := &tls.Config{RootCAs: trusting(certificate), Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))}}
	return confined("envoy-gateway", "server", "--config-path", config), func() access {
		return access{xdsAddress, credentials.NewTLS(own), "", &corev3.Node{Id: "bench", Cluster: gatewayName}}
	}
}

func istio(c *cluster) (func() *process, func() access) {
	replaceGateway("istio-system", "istio.io/gateway-controller", "  addresses: [{type: Hostname, value: proxy.default.svc.cluster.local}]\n")
	kubectl("create", "--validate=false", "--filename", rivalsFolder+"istio/manifests/charts/base/files/crd-all.gen.yaml")
	c.create(servicesPath, strings.Replace(serviceManifest("proxy"), "port: 80}]", fmt.Sprint("port: ", gatewayPort, "}]\n  selector: {app: proxy}"), 1))
	save("etc/resolv.conf", "nameserver 127.0.0.1\n")
	metadata := must(structpb.NewStruct(map[string]any{
		"NAMESPACE": "default", "CLUSTER_ID": "Kubernetes", "INSTANCE_IPS": "10.244.0.2", "LABELS": map[string]any{"app": "proxy"},
	}))
	node := &corev3.Node{Id: "router~10.244.0.2~proxy.default~default.svc.cluster.local", Metadata: metadata}
	return confined("pilot-discovery", "discovery", "--kubeconfig", os.Getenv("KUBECONFIG")), func() access {
		return access{"127.0.0.1:15010", insecure.NewCredentials(), "", node}
	}
}

// replaceGateway hands the Gateway to another controller, and makes that one's namespace.
func replaceGateway(namespace, controller, more string) {
	class, _, _ := strings.Cut(namespace, "-system")
	kubectl("delete", "gateway/bench")
	kubectl("create", "namespace", namespace)
	kubectl("create", "--filename", save("rival.yaml", strings.Replace(gatewayManifest, "chancery", class, 1)+more+fmt.Sprintf(`---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: %s}
spec: {controllerName: %s}
`, class, controller)))
}

// confined runs a program with the scratch folder as its root, since both read and write at fixed paths.
func confined(name string, arguments ...string) func() *process {
	output("cp", rivalsFolder+"bin/"+name, scratch)
	output("mkdir", "--parents", filepath.Dir(scratch+scratch))
	output("ln", "--symbolic", "--force", "--no-target-directory", "/", scratch+scratch)
	return func() *process { return start("chroot", append([]string{scratch, "/" + name}, arguments...)...) }
}
