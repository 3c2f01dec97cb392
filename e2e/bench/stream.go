// One ADS stream of either variant, on a connection of its own.

package main

import (
	"context"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/anypb"
)

type variant string

const (
	delta variant = "delta"
	sotw  variant = "state of the world"
)

type response struct {
	typeURL, version, nonce string
	bodies                  []*anypb.Any
	// names holds what a delta response calls each of its bodies.
	names []string
}

type stream interface {
	// request acknowledges a response, or subscribes if that has no nonce. Names are all that the client wants of the type.
	request(node *corev3.Node, answered response, names []string) error
	receive() (response, error)
}

func dial() *grpc.ClientConn {
	// As with Envoy, the windows are large and fixed.
	const window = 16 << 20
	return must(grpc.NewClient("passthrough:///"+xdsAddress,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithConnectParams(grpc.ConnectParams{MinConnectTimeout: patience}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30))))
}

func (v variant) open(connection *grpc.ClientConn) stream {
	ads := discovery.NewAggregatedDiscoveryServiceClient(connection)
	if v == delta {
		return deltaStream{must(ads.DeltaAggregatedResources(context.Background()))}
	}
	return sotwStream{must(ads.StreamAggregatedResources(context.Background()))}
}

type sotwStream struct {
	discovery.AggregatedDiscoveryService_StreamAggregatedResourcesClient
}

func (s sotwStream) request(node *corev3.Node, to response, names []string) error {
	return s.Send(&discovery.DiscoveryRequest{
		Node: node, TypeUrl: to.typeURL, VersionInfo: to.version, ResponseNonce: to.nonce, ResourceNames: names,
	})
}

func (s sotwStream) receive() (response, error) {
	message, err := s.Recv()
	return response{message.GetTypeUrl(), message.GetVersionInfo(), message.GetNonce(), message.GetResources(), nil}, err
}

type deltaStream struct {
	discovery.AggregatedDiscoveryService_DeltaAggregatedResourcesClient
}

func (s deltaStream) request(node *corev3.Node, to response, names []string) error {
	if to.nonce != "" {
		names = nil
	}
	return s.Send(&discovery.DeltaDiscoveryRequest{
		Node: node, TypeUrl: to.typeURL, ResponseNonce: to.nonce, ResourceNamesSubscribe: names,
	})
}

func (s deltaStream) receive() (response, error) {
	message, err := s.Recv()
	require(len(message.GetRemovedResources()) == 0, "the server removed %v", message.GetRemovedResources())
	received := response{typeURL: message.GetTypeUrl(), nonce: message.GetNonce()}
	for _, resource := range message.GetResources() {
		received.bodies, received.names = append(received.bodies, resource.Resource), append(received.names, resource.Name)
	}
	return received, err
}
