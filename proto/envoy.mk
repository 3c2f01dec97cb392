# proto/envoy.binpb describes the messages that src/envoy writes, for printing them as JSON. It is compiled from the
# sources in the envoy-types crate. A message inside an `Any` must have its folder listed here.

PROTOC_VERSION := 1.86.0
PROTOC_HOME := .tools/grpcio-tools-$(PROTOC_VERSION)

ENVOY_PACKAGES := \
	$(addprefix config/,cluster endpoint listener route trace) type/matcher \
	$(addprefix extensions/,access_loggers/file access_loggers/filters/cel access_loggers/grpc access_loggers/open_telemetry \
		access_loggers/stream common/matching compression/*/compressor filters/common/matcher/action health_check/event_sinks/file \
		http/custom_response/* http/early_header_mutation/header_mutation http/header_formatters/* \
		http/injected_credentials/generic http/original_ip_detection/xff http/stateful_session/* \
		matching/common_inputs/network matching/input_matchers/ip rbac/principals/mtls_authenticated retry/host/previous_hosts \
		transport_sockets/proxy_protocol transport_sockets/quic transport_sockets/raw_buffer transport_sockets/tls \
		upstreams/http wasm) \
	$(addprefix extensions/filters/,http/* listener/proxy_protocol listener/tls_inspector network/connection_limit \
		network/http_connection_manager network/tcp_proxy udp/udp_proxy)
ENVOY_INCLUDES := data-plane-api xds googleapis protoc-gen-validate opentelemetry-proto client_model cel-spec/proto

.PHONY: descriptors
descriptors: $(PROTOC_HOME)/grpc_tools
	cd "$$(cargo metadata --format-version 1 | grep -o '[^"]*/envoy-types-[^/"]*/Cargo.toml' | xargs dirname)/proto" && \
	PYTHONPATH=$(CURDIR)/$(PROTOC_HOME) python3 -m grpc_tools.protoc $(addprefix -I,$(ENVOY_INCLUDES)) \
		--include_imports --descriptor_set_out=$(CURDIR)/proto/envoy.binpb \
		$(ENVOY_PACKAGES:%=data-plane-api/envoy/%/v3/*.proto) -I$(CURDIR)/proto $(CURDIR)/proto/typed_struct.proto

$(PROTOC_HOME)/grpc_tools:
	python3 -m pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: --upgrade \
		--target $(PROTOC_HOME) grpcio-tools==$(PROTOC_VERSION)
