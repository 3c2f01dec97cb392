# The benchmarks, which docs/performance.md describes. The Makefile at the top includes this file.

BENCH_GO := GOTOOLCHAIN=auto CGO_ENABLED=0 go -C e2e/bench
SIZE := quick
RIVALS := .tools/rivals/bin/envoy-gateway .tools/rivals/bin/pilot-discovery

.PHONY: bench

bench: $(HELM) .tools/bin/envoy .tools/gateway-api/v1.7.0 $(if $(CASES),$(if $(filter rivals,$(CASES)),$(RIVALS)),$(RIVALS)) ## Measure a release build (Linux); SIZE=full, CASES="serving files"
	$(if $(CHANCERY_BIN),,cargo build --release --package chancery)
	$(BENCH_GO) build -o $(CURDIR)/target/bench/ . ./peer
	target/bench/bench -size $(SIZE) $(CHANCERY_BIN:%=-chancery %) -baseline "$(BASELINE)" $(CASES)

# Takes a name, a module with its version, and a command's folder in it.
define build-rival
	mkdir -p $(@D)
	ln -sfn "$$(GOTOOLCHAIN=auto go mod download -json $(2) | sed -n 's/.*"Dir": "\(.*\)",/\1/p')" .tools/rivals/$(1)
	GOTOOLCHAIN=auto CGO_ENABLED=0 go -C "$$(realpath .tools/rivals/$(1))" build -buildvcs=false -o $(CURDIR)/$@ ./$(3)
endef

.tools/rivals/bin/envoy-gateway:
	$(call build-rival,envoy-gateway,github.com/envoyproxy/gateway@v1.9.1,cmd/envoy-gateway)

# Istio's tags are no versions of its Go module, so this names a commit of its main branch.
.tools/rivals/bin/pilot-discovery:
	$(call build-rival,istio,istio.io/istio@v0.0.0-20261107013529-19cc19624069,pilot/cmd/pilot-discovery)
