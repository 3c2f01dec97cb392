# What the API server demands of the built-in kinds, and the defaults that it fills in. A field that Chancery does not
# read is only named, so that a misspelt one is noticed.
ObjectMeta:
  type: object
  required: [name]
  properties:
    name:
      type: string
      maxLength: 253
      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
    namespace: &label {type: string, maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'}
    uid: {type: string}
    generation: {type: integer}
    creationTimestamp: {type: string, format: date-time}
    labels:
      type: object
      propertyNames: &qualified
        pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$'
      additionalProperties: {type: string, maxLength: 63, pattern: '^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$'}
    annotations:
      type: object
      propertyNames:
        pattern: '^([A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$'
      additionalProperties: {type: string}
    deletionGracePeriodSeconds: {}
    deletionTimestamp: {}
    finalizers: {}
    generateName: {}
    managedFields: {}
    ownerReferences: {}
    resourceVersion: {}
    selfLink: {}

Namespace:
  properties:
    metadata: {properties: {name: *label}}
    spec: {type: object, properties: {finalizers: {}}}

Service:
  required: [spec]
  properties:
    metadata: {properties: {name: *label}}
    spec:
      type: object
      properties:
        type: {type: string, default: ClusterIP, enum: [ClusterIP, NodePort, LoadBalancer, ExternalName]}
        externalName: {type: string, maxLength: 254, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.|$))*$'}
        clusterIP: {type: string}
        ipFamilies: {type: array, maxItems: 2, items: {type: string, enum: [IPv4, IPv6]}}
        allocateLoadBalancerNodePorts: {}
        clusterIPs: {}
        externalIPs: {}
        externalTrafficPolicy: {}
        healthCheckNodePort: {}
        internalTrafficPolicy: {}
        ipFamilyPolicy: {}
        loadBalancerClass: {}
        loadBalancerIP: {}
        loadBalancerSourceRanges: {}
        publishNotReadyAddresses: {}
        sessionAffinity: {}
        sessionAffinityConfig: {}
        trafficDistribution: {type: string, enum: [PreferClose, PreferSameZone, PreferSameNode]}
        selector: {type: object, propertyNames: *qualified, additionalProperties: {type: string}}
        ports:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [port, protocol]
          items:
            type: object
            required: [port]
            properties:
              name: *label
              port: &port {type: integer, minimum: 1, maximum: 65535}
              protocol: &protocol {type: string, default: TCP, enum: [TCP, UDP, SCTP]}
              appProtocol: {type: string}
              targetPort: {x-kubernetes-int-or-string: true, minimum: 0, maximum: 65535}
              nodePort: {type: integer}
          x-kubernetes-validations:
            - rule: size(self) < 2 || self.all(a, has(a.name) && self.exists_one(b, has(b.name) && a.name == b.name))
              message: each of several ports needs a name of its own
      x-kubernetes-validations:
        - rule: self.type != 'ExternalName' || (has(self.externalName) && self.externalName != '')
          message: a Service of type ExternalName needs externalName
        - rule: >-
            self.type == 'ExternalName' || (has(self.ports) && size(self.ports) > 0)
            || (has(self.clusterIP) && self.clusterIP == 'None')
          message: a Service needs ports unless it is headless

EndpointSlice:
  required: [addressType]
  properties:
    addressType: {type: string, enum: [IPv4, IPv6, FQDN]}
    endpoints:
      type: array
      maxItems: 1000
      items:
        type: object
        required: [addresses]
        properties:
          addresses: {type: array, minItems: 1, maxItems: 100, items: {type: string}}
          conditions:
            type: object
            properties: {ready: {type: boolean}, serving: {type: boolean}, terminating: {type: boolean}}
          deprecatedTopology: {}
          hints:
            type: object
            properties:
              forNodes: {}
              forZones: {type: array, maxItems: 8, items: {type: object, required: [name], properties: {name: {type: string}}}}
          hostname: {}
          nodeName: {}
          targetRef: {}
          zone: {type: string}
    ports:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items:
        type: object
        properties:
          name: {<<: *label, default: ''}
          port: *port
          protocol: *protocol
          appProtocol: {type: string}
  x-kubernetes-validations:
    - rule: >-
        !has(self.endpoints) || self.addressType == 'FQDN' || self.endpoints.all(e, e.addresses.all(a,
        isIP(a) && a.contains(':') == (self.addressType == 'IPv6')))
      message: every address must be an IP address of the slice's addressType
      fieldPath: .endpoints

Secret:
  properties:
    type: {type: string, default: Opaque}
    immutable: {type: boolean}
    data: &bytes
      type: object
      propertyNames: &key {maxLength: 253, pattern: '^[-._a-zA-Z0-9]+$'}
      additionalProperties: {type: string, format: byte}
    stringData: &text {type: object, propertyNames: *key, additionalProperties: {type: string}}
  x-kubernetes-validations:
    - rule: >-
        self.type != 'kubernetes.io/tls' || ['tls.crt', 'tls.key'].all(key,
        (has(self.data) && key in self.data) || (has(self.stringData) && key in self.stringData))
      message: a Secret of type kubernetes.io/tls needs the keys tls.crt and tls.key

ConfigMap:
  properties:
    data: *text
    binaryData: *bytes
    immutable: {type: boolean}

IngressClass:
  required: [spec]
  properties:
    spec:
      type: object
      required: [controller]
      properties:
        controller: {type: string}
        parameters:
          type: object
          required: [kind, name]
          properties:
            apiGroup: {type: string}
            kind: {type: string}
            name: {type: string}
            namespace: *label
            scope: {type: string, enum: [Cluster, Namespace]}

Ingress:
  required: [spec]
  properties:
    spec:
      type: object
      properties:
        ingressClassName: {type: string}
        defaultBackend: &backend
          type: object
          properties:
            resource: {}
            service:
              type: object
              required: [name, port]
              properties:
                name: *label
                port:
                  type: object
                  properties: {name: *label, number: *port}
                  x-kubernetes-validations:
                    - {rule: has(self.name) != has(self.number), message: a port needs either a name or a number}
        rules:
          type: array
          items:
            type: object
            properties:
              host: &host
                type: string
                maxLength: 253
                pattern: '^((\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$'
              http:
                type: object
                required: [paths]
                properties:
                  paths:
                    type: array
                    items:
                      type: object
                      required: [pathType, backend]
                      properties:
                        path: {type: string}
                        pathType: {type: string, enum: [Exact, Prefix, ImplementationSpecific]}
                        backend: *backend
        tls:
          type: array
          items:
            type: object
            properties:
              hosts: {type: array, items: *host}
              secretName: {type: string}
