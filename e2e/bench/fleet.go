// The load client, which is the same for every server: it asks for resources in Envoy's order, acknowledges each
// response and keeps what it is sent.

package main

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	xds "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

type fleet struct {
	clients []*client
	catalog *catalog
	goal    atomic.Pointer[goal]
	closing atomic.Bool
}

// goal is something that every client must reach. Each is asked after every response, until it has.
type goal struct {
	isReached func(c *client, news []*resource) bool
	pending   sync.WaitGroup
}

type client struct {
	connection *grpc.ClientConn
	mutex      sync.Mutex
	// held is indexed by the resources' slots.
	held []*resource
	// wanted has an entry for each type that was asked for, which is empty for a wildcard.
	wanted map[string][]string
	// awaited counts the named resources that have not come.
	awaited int
	reached *goal
}

// connect starts all clients at once, and returns when each holds a whole configuration.
func connect(count int, variant variant) *fleet {
	f := &fleet{catalog: newCatalog(), clients: make([]*client, count)}
	isSynced := func(c *client, _ []*resource) bool { return c.wanted[xds.RouteType] != nil && c.awaited == 0 }
	f.reach(isSynced, func() {
		for index := range f.clients {
			c := &client{connection: dial(), wanted: map[string][]string{}}
			f.clients[index] = c
			go func() {
				err := f.follow(c, variant.open(c.connection), fmt.Sprint("client-", index))
				require(f.closing.Load(), "a stream ended: %v", err)
			}()
		}
	})
	return f
}

// deliver makes a change, and waits until every client is sent a resource that shows it.
func (f *fleet) deliver(shows func(proto.Message) bool, change func()) {
	f.reach(func(_ *client, news []*resource) bool {
		return slices.ContainsFunc(news, func(r *resource) bool { return shows(r.message) })
	}, change)
}

func (f *fleet) reach(isReached func(*client, []*resource) bool, action func()) {
	g := &goal{isReached: isReached}
	g.pending.Add(len(f.clients))
	f.goal.Store(g)
	defer time.AfterFunc(patience, func() { require(false, "a client was not sent what it should have been") }).Stop()
	action()
	g.pending.Wait()
}

func (f *fleet) follow(c *client, stream stream, id string) error {
	counts := map[string]int{}
	err := stream.request(&corev3.Node{Id: id, Cluster: gatewayName}, response{typeURL: xds.ClusterType}, nil)
	for err == nil {
		var latest response
		if latest, err = stream.receive(); err != nil {
			break
		}
		resources := f.catalog.decode(latest.bodies)
		for index, name := range latest.names {
			require(resources[index].name == name, "%s was sent as %s", resources[index].name, name)
		}
		// In the state of the world, Envoy deletes a cluster or listener that a response leaves out.
		if isWhole := latest.typeURL == xds.ClusterType || latest.typeURL == xds.ListenerType; isWhole && latest.names == nil {
			require(len(resources) >= counts[latest.typeURL], "a response leaves out some of %s", latest.typeURL)
			counts[latest.typeURL] = len(resources)
		}
		news, newTypes := c.keep(resources)
		if _, asked := c.wanted[xds.ListenerType]; !asked && latest.typeURL == xds.EndpointType {
			c.wanted[xds.ListenerType], newTypes = nil, append(newTypes, xds.ListenerType)
		}
		// A failure to send shows in the next receive.
		for _, typeURL := range newTypes {
			_ = stream.request(nil, response{typeURL: typeURL}, c.wanted[typeURL])
		}
		_ = stream.request(nil, latest, c.wanted[latest.typeURL])
		if g := f.goal.Load(); c.reached != g && g.isReached(c, news) {
			c.reached = g
			g.pending.Done()
		}
	}
	return err
}

// keep returns the resources that differ from those held, and the types that they are the first to need.
// No case adds a cluster or a listener later, so a subscription never grows.
func (c *client) keep(resources []*resource) (news []*resource, newTypes []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, r := range resources {
		c.held = append(c.held, make([]*resource, max(0, r.slot+1-len(c.held)))...)
		if c.held[r.slot] == nil {
			if c.wanted[r.typeURL] != nil {
				c.awaited--
			}
			for _, need := range r.needs {
				if c.wanted[need.typeURL] == nil {
					newTypes = append(newTypes, need.typeURL)
				}
				c.wanted[need.typeURL] = append(c.wanted[need.typeURL], need.name)
				c.awaited++
			}
		}
		if c.held[r.slot] != r {
			c.held[r.slot], news = r, append(news, r)
		}
	}
	return news, newTypes
}

type configuration map[key]proto.Message

// configuration is what every client holds. It fails unless they all hold the same.
func (f *fleet) configuration() configuration {
	var first []*resource
	for index, c := range f.clients {
		c.mutex.Lock()
		if index == 0 {
			first = slices.Clone(c.held)
		}
		require(slices.Equal(c.held, first), "client %d holds other resources than the first", index)
		c.mutex.Unlock()
	}
	all := configuration{}
	for _, r := range first {
		all[r.key] = r.message
	}
	return all
}

func (f *fleet) close() {
	f.closing.Store(true)
	for _, c := range f.clients {
		check(c.connection.Close())
	}
}
