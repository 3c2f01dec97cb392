# What a release holds, for the machine's own architecture. The Makefile at the top includes this file.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# Where the image will be pushed. The chart and install.yaml name it.
IMAGE := docker.io/library/chancery
TRIPLE := $(shell uname -m)-unknown-linux-musl
RELEASE := chancery-$(VERSION)-linux-$(shell uname -m)
STATIC := target/$(TRIPLE)/release/chancery
STAGE := target/dist/$(RELEASE)
# An Arm node may have larger pages than the machine that builds, and jemalloc would not start there.
export AARCH64_UNKNOWN_LINUX_MUSL_JEMALLOC_SYS_WITH_LG_PAGE := 16

.PHONY: dist test-dist check-release

dist: $(HELM) ## Make a release in dist/: static binary, image, chart and install.yaml (Debian); IMAGE=registry/name
	command -v musl-gcc >/dev/null || { $(APT_INSTALL) musl-tools; }
	rustup target add $(TRIPLE)
	cargo build --release --locked --package chancery --target $(TRIPLE)
	rm -rf dist target/dist
	mkdir -p dist $(STAGE)/completions $(STAGE)/licences
	cp -r $(STATIC) deploy/systemd $(STAGE)
	cp LICENSE NOTICE $(STAGE)/licences
	deploy/licences $(TRIPLE) >$(STAGE)/licences/THIRD-PARTY
	$(STATIC) manual $(STAGE)/man1
	for shell in bash fish zsh; do $(STATIC) completions $$shell >$(STAGE)/completions/chancery.$$shell || exit; done
	tar --create --gzip --owner 0 --group 0 --file dist/$(RELEASE).tar.gz --directory target/dist $(RELEASE)
	DOCUMENTS=$(STAGE)/licences deploy/image $(IMAGE):$(VERSION) $(STATIC):/usr/local/bin/chancery >dist/$(RELEASE).oci.tar
	cp -r $(CHART_SOURCE) target/dist/chart
	sed -i 's|^  repository: chancery$$|  repository: $(IMAGE)|' target/dist/chart/values.yaml
	$(HELM) package target/dist/chart --version $(VERSION) --app-version $(VERSION) --destination dist
	printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: chancery-system\n' >dist/install.yaml
	$(HELM) template chancery dist/chancery-$(VERSION).tgz --namespace chancery-system >>dist/install.yaml
	cd dist && sha256sum -- * >../target/dist/SHA256SUMS && mv ../target/dist/SHA256SUMS .

test-dist: ## Follow the guides with the binary in dist/, and run the cluster's tests on its image and chart (root)
	cd dist && sha256sum --check --quiet SHA256SUMS
	unpacked=$$(mktemp -d) && trap 'rm -r $$unpacked' EXIT && tar --extract --file dist/$(RELEASE).tar.gz --directory $$unpacked && \
		export CHANCERY_BIN=$$unpacked/$(RELEASE)/chancery CHANCERY_IMAGE=$(CURDIR)/dist/$(RELEASE).oci.tar \
			CHART=$(CURDIR)/dist/chancery-$(VERSION).tgz CHANCERY_MANIFESTS=dist/install.yaml && \
		$(MAKE) test TEST=guide && $(MAKE) test-cluster

check-release: .tools/release ## Check the dependencies' licences and sources, the workflow and the systemd units
	command -v systemd-analyze >/dev/null || { $(APT_INSTALL) systemd; }
	.tools/release/bin/cargo-deny --locked check licenses sources
	.tools/release/bin/actionlint
	@# The programs that the units start are not installed here.
	folder=$$(mktemp -d) && for unit in deploy/systemd/*.service; do sed 's|/usr/local/bin/[a-z]*|/bin/true|' $$unit >$$folder/$${unit##*/}; done && \
		faults=$$(systemd-analyze verify $$folder/* 2>&1 | grep -F $$folder; true) && rm -r $$folder && echo "$$faults" && test -z "$$faults"

.tools/release:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge cargo-deny=0.19.0 actionlint
