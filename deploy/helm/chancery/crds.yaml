apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
    gateway.networking.k8s.io/policy: Inherited
  name: authpolicies.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: AuthPolicy
    plural: authpolicies
    singular: authpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRefs[0].kind
      name: Kind
      type: string
    - jsonPath: .spec.targetRefs[0].name
      name: Target
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Who may call its targets. A request must pass every field that is in force. While the policy is broken, its targets answer 500.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              apiKey:
                description: Authenticates by API key.
                properties:
                  clientHeader:
                    description: The header that tells the backend the client's name; `x-api-client` unless given.
                    type: string
                  from:
                    description: Where the key is; without this, in `x-api-key`. The backend never gets it.
                    properties:
                      cookies:
                        description: Names of cookies.
                        items:
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                      headers:
                        description: Headers, which is also to say gRPC metadata.
                        items:
                          properties:
                            name:
                              description: The header's name.
                              type: string
                            prefix:
                              description: What precedes a token in the value, such as `Bearer ` with its space. An API key may always follow `Bearer `, and nothing else.
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 8
                        type: array
                      queryParams:
                        description: Names of query parameters.
                        items:
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                    type: object
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  secretRefs:
                    description: Secrets in which each entry is a client's name and its key.
                    items:
                      description: A reference to another object.
                      properties:
                        group:
                          description: Its API group; empty for core kinds.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    minItems: 1
                    type: array
                type: object
                x-kubernetes-validations:
                - message: needs secretRefs, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.secretRefs))
              authorization:
                description: Allows or denies requests once they are authenticated.
                properties:
                  defaultAction:
                    default: Deny
                    description: Decides when no rule matches.
                    enum:
                    - Allow
                    - Deny
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  rules:
                    description: The first rule that matches decides. A rule matches when all of its fields do.
                    items:
                      properties:
                        action:
                          description: What happens to a request that matches.
                          enum:
                          - Allow
                          - Deny
                          type: string
                        certificateNames:
                          description: 'Names, any of which the verified client certificate must have: a DNS name or an e-mail address, which may start with `*`; a URI, which may end in `*`; an IP address; or the subject (`CN=ada,O=Shop`) of one without such names.'
                          items:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          minItems: 1
                          type: array
                        claims:
                          description: Verified claims, all of which must match.
                          items:
                            properties:
                              name:
                                description: The claim's name. Dots lead into nested claims, except in a name that is a URL.
                                type: string
                              values:
                                description: The claim must be one of these or, if it is a list, hold one.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                            required:
                            - name
                            - values
                            type: object
                          minItems: 1
                          type: array
                        clientCIDRs:
                          description: Address ranges, any of which may hold the client's address.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        clients:
                          description: API clients, any of which matches.
                          items:
                            minLength: 1
                            type: string
                          minItems: 1
                          type: array
                        headers:
                          description: Headers, all of which must match. A client can send any, except those that a policy vouches for.
                          items:
                            properties:
                              name:
                                description: The header's name. Where an `Allow` rule names it, the backend gets only the first of repeated ones.
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                              values:
                                description: The header must be one of these. In a `Deny` rule, it is enough that a list or a repeated header holds one.
                                items:
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                maxItems: 64
                                minItems: 1
                                type: array
                            required:
                            - name
                            - values
                            type: object
                          maxItems: 16
                          minItems: 1
                          type: array
                        methods:
                          description: 'Any of these matches: an HTTP method (`GET`), a gRPC method (`/shop.Cart/Add`) or a gRPC service (`/shop.Cart/*`).'
                          items:
                            pattern: ^([A-Z]+|/[A-Za-z0-9_.]+/([A-Za-z0-9_]+|\*))$
                            type: string
                          minItems: 1
                          type: array
                        paths:
                          description: Paths, any of which matches. In a `Deny` rule, so do their other spellings.
                          items:
                            properties:
                              type:
                                default: PathPrefix
                                description: 'As in an HTTPRoute: a prefix matches whole segments.'
                                enum:
                                - PathPrefix
                                - Exact
                                type: string
                              value:
                                description: The path as clients send it, before any rewrite.
                                maxLength: 256
                                pattern: ^/[!-~]*$
                                type: string
                            required:
                            - value
                            type: object
                          maxItems: 64
                          minItems: 1
                          type: array
                        scopes:
                          description: Scopes, all of which the verified token's `scope` or `scp` must hold.
                          items:
                            maxLength: 253
                            pattern: ^[!-~]+$
                            type: string
                          minItems: 1
                          type: array
                        users:
                          description: Users of `basic`, any of which matches.
                          items:
                            minLength: 1
                            type: string
                          minItems: 1
                          type: array
                      required:
                      - action
                      type: object
                      x-kubernetes-validations:
                      - message: an Allow rule needs a condition; to admit everyone, use defaultAction
                        rule: self.action == 'Deny' || has(self.claims) || has(self.scopes) || has(self.clients) || has(self.users) || has(self.certificateNames) || has(self.methods) || has(self.paths) || has(self.headers) || has(self.clientCIDRs)
                    maxItems: 128
                    type: array
                type: object
              basic:
                description: Authenticates by user name and password.
                properties:
                  entryPerUser:
                    default: false
                    description: Whether the Secret instead has an entry for each user, which holds the hash.
                    type: boolean
                  forward:
                    default: false
                    description: Whether the backend gets `Authorization`, and so the password.
                    type: boolean
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  secretRef:
                    description: 'A file made by `htpasswd` or `htpasswd -s`: an entry of a Secret, by default `auth`.'
                    properties:
                      key:
                        description: The entry, if it is not the usual one.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                        type: string
                    required:
                    - name
                    type: object
                  userHeader:
                    description: The header that tells the backend the user's name; `x-auth-user` unless given.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: needs secretRef, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.secretRef))
              clientCertificate:
                description: Requires a certificate that the Gateway's `tls.frontend` verifies. The backend gets `x-client-subject`, `x-client-uri`, `x-client-dns` and `x-client-fingerprint`.
                properties:
                  forward:
                    default: false
                    description: Whether the backend also gets the certificate itself, as percent-encoded PEM in `x-client-certificate`.
                    type: boolean
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              csrf:
                description: Refuses a browser's writes and WebSockets that come from the page of another origin. Other clients pass.
                properties:
                  allowOrigins:
                    description: Other origins whose pages may write, such as `https://app.example.com`. `*` stands for any leading labels.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              external:
                description: Asks an authorisation service about each request. While that fails, requests are refused.
                properties:
                  backendRef:
                    description: The service.
                    properties:
                      group:
                        description: Its API group; empty for core kinds.
                        type: string
                      kind:
                        description: Its kind.
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                        type: string
                      port:
                        description: The Service's port. A Backend's endpoints have their own.
                        maximum: 65535
                        minimum: 1
                        type: integer
                    required:
                    - name
                    type: object
                  forward:
                    description: It is a sign-in proxy, as for nginx and Traefik. One fixed path gets the request's headers, and any 2xx admits.
                    properties:
                      headersToBackend:
                        description: Headers of its answer that go to the backend. A client's own copies are removed, but for `Authorization` and `Cookie`.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                      host:
                        description: The `Host` that it gets; the request's own unless given.
                        maxLength: 253
                        pattern: ^[!-~]+$
                        type: string
                      path:
                        description: What the service gets a GET for, with any query.
                        maxLength: 2048
                        pattern: ^/[!-~]*$
                        type: string
                      returnParameter:
                        description: The query parameter for the way back; `rd` unless given.
                        maxLength: 63
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      returnPath:
                        default: false
                        description: Whether the way back is only the path and the query, and not the whole URL.
                        type: boolean
                      signIn:
                        description: A URL or a path to which its 401 redirects, with the request's URL added as `returnParameter`.
                        maxLength: 2048
                        pattern: ^[!-~]+$
                        type: string
                    required:
                    - path
                    type: object
                  grpc:
                    description: It implements `envoy.service.auth.v3.Authorization`.
                    type: object
                  http:
                    description: It is written for Envoy, and judges whatever method and path it gets. 200 admits the request.
                    properties:
                      headersToBackend:
                        description: Headers of its answer that go to the backend. A client's own copies are removed, but for `Authorization` and `Cookie`.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                      pathPrefix:
                        description: Goes before the request's own path.
                        pattern: ^/[!-~]*$
                        type: string
                      requestHeaders:
                        description: Request headers that the service gets, besides `Host`, `Authorization`, `Cookie`, `X-Forwarded-For` and `X-Forwarded-Proto`.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  timeout:
                    description: How long to wait for its answer; 2s unless given.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of forward, grpc, http
                  rule: 'has(self.mode) && self.mode == ''Disabled'' || ((has(self.forward) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.http) ? 1 : 0) == 1)'
                - message: needs backendRef, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.backendRef))
              jwt:
                description: Authenticates by JSON Web Token.
                properties:
                  mode:
                    default: Required
                    description: '`Optional` admits requests without a token, but none with a bad one. `Disabled` makes the target public under a broader policy.'
                    enum:
                    - Required
                    - Optional
                    - Disabled
                    type: string
                  providers:
                    description: A token that any one of them verifies is accepted.
                    items:
                      properties:
                        audiences:
                          description: '`aud` must hold one of these; `*` lets any pass. Without them, only a token that has no `aud` passes.'
                          items:
                            type: string
                          type: array
                        claimsToHeaders:
                          description: Verified claims to send to the backend. A client's own copies are removed on every rule that leads there.
                          items:
                            properties:
                              claim:
                                description: The claim's name. Dots lead into nested claims, except in a name that is a URL.
                                type: string
                              header:
                                description: The header's name.
                                type: string
                            required:
                            - claim
                            - header
                            type: object
                          maxItems: 32
                          type: array
                        forward:
                          default: false
                          description: Whether the backend gets the token too.
                          type: boolean
                        from:
                          description: Where the token is; without this, in `Authorization` after `Bearer `.
                          properties:
                            cookies:
                              description: Names of cookies.
                              items:
                                minLength: 1
                                type: string
                              maxItems: 8
                              type: array
                            headers:
                              description: Headers, which is also to say gRPC metadata.
                              items:
                                properties:
                                  name:
                                    description: The header's name.
                                    type: string
                                  prefix:
                                    description: What precedes a token in the value, such as `Bearer ` with its space. An API key may always follow `Bearer `, and nothing else.
                                    type: string
                                required:
                                - name
                                type: object
                              maxItems: 8
                              type: array
                            queryParams:
                              description: Names of query parameters.
                              items:
                                minLength: 1
                                type: string
                              maxItems: 8
                              type: array
                          type: object
                        issuer:
                          description: What `iss` must be. Without it, any issuer passes.
                          minLength: 1
                          type: string
                        jwks:
                          description: 'The keys that verify signatures: a JSON Web Key Set, or a single key. Without this, they are found by the issuer''s OpenID discovery document.'
                          properties:
                            configMapRef:
                              description: An entry of a ConfigMap, by default `jwks.json`.
                              properties:
                                key:
                                  description: The entry, if it is not the usual one.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                                  type: string
                              required:
                              - name
                              type: object
                            inline:
                              description: The JSON itself. Keep shared (`oct`) keys in a Secret instead.
                              type: string
                            remote:
                              description: Chancery fetches the keys, and gives them to the proxies.
                              properties:
                                backendRef:
                                  description: Fetch from here instead of the URI's host. A BackendTLSPolicy on it turns TLS on.
                                  properties:
                                    group:
                                      description: Its API group; empty for core kinds.
                                      type: string
                                    kind:
                                      description: Its kind.
                                      type: string
                                    name:
                                      description: Its name.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    namespace:
                                      description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                                      type: string
                                    port:
                                      description: The Service's port. A Backend's endpoints have their own.
                                      maximum: 65535
                                      minimum: 1
                                      type: integer
                                  required:
                                  - name
                                  type: object
                                caCertificateRefs:
                                  description: ConfigMaps whose `ca.crt` verifies the URI's host; without them, the system's roots do.
                                  items:
                                    description: A reference to another object.
                                    properties:
                                      group:
                                        description: Its API group; empty for core kinds.
                                        type: string
                                      kind:
                                        description: Its kind.
                                        type: string
                                      name:
                                        description: Its name.
                                        maxLength: 253
                                        minLength: 1
                                        type: string
                                      namespace:
                                        description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  maxItems: 8
                                  type: array
                                cacheDuration:
                                  description: How often the keys are fetched; 5m unless given.
                                  maxLength: 28
                                  pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                                  type: string
                                uri:
                                  description: Where the keys are; without this, discovery finds them. In a cluster it must be HTTPS, unless there is a `backendRef`.
                                  maxLength: 2048
                                  pattern: ^https?://
                                  type: string
                              type: object
                            secretRef:
                              description: An entry of a Secret, by default `jwks.json`.
                              properties:
                                key:
                                  description: The entry, if it is not the usual one.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                                  type: string
                              required:
                              - name
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: needs exactly one of inline, configMapRef, secretRef, remote
                            rule: '(has(self.inline) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) + (has(self.secretRef) ? 1 : 0) + (has(self.remote) ? 1 : 0) == 1'
                        name:
                          description: Names the provider in messages.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-validations:
                - message: needs a provider, unless mode is Disabled
                  rule: self.mode == 'Disabled' || has(self.providers) && size(self.providers) > 0
              locked:
                default: false
                description: Narrower policies cannot change how clients authenticate, and their `authorization` applies in addition.
                type: boolean
              oidc:
                description: Signs browsers in with OpenID Connect, and keeps their sessions in encrypted cookies.
                properties:
                  backendRef:
                    description: Reach the provider here instead of at its own host. A BackendTLSPolicy on it turns TLS on.
                    properties:
                      group:
                        description: Its API group; empty for core kinds.
                        type: string
                      kind:
                        description: Its kind.
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                        type: string
                      port:
                        description: The Service's port. A Backend's endpoints have their own.
                        maximum: 65535
                        minimum: 1
                        type: integer
                    required:
                    - name
                    type: object
                  caCertificateRefs:
                    description: ConfigMaps whose `ca.crt` verifies the provider; without them, the system's roots do.
                    items:
                      description: A reference to another object.
                      properties:
                        group:
                          description: Its API group; empty for core kinds.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 8
                    type: array
                  callbackPath:
                    description: The path of the redirect URI, to be registered with the provider; `/oauth2/callback` unless given.
                    maxLength: 253
                    pattern: ^/[!-~]*$
                    type: string
                  claimsToHeaders:
                    description: Claims of the ID token to send to the backend. A client's own copies are removed on every rule that leads there.
                    items:
                      properties:
                        claim:
                          description: The claim's name. Dots lead into nested claims, except in a name that is a URL.
                          type: string
                        header:
                          description: The header's name.
                          type: string
                      required:
                      - claim
                      - header
                      type: object
                    maxItems: 32
                    type: array
                  clientID:
                    description: The application's ID at the provider.
                    maxLength: 253
                    pattern: ^[!-~]+$
                    type: string
                  clientSecretRef:
                    description: 'The application''s secret: an entry of a Secret, by default `client-secret`. A new one ends all sessions.'
                    properties:
                      key:
                        description: The entry, if it is not the usual one.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                        type: string
                    required:
                    - name
                    type: object
                  forwardAccessToken:
                    default: false
                    description: Whether the backend gets the access token, in `Authorization`.
                    type: boolean
                  issuer:
                    description: The provider's URL, exactly as its tokens have it in `iss`. All else is found by discovery.
                    maxLength: 2048
                    pattern: ^https?://
                    type: string
                  logoutPath:
                    description: The path that signs a browser out; `/oauth2/logout` unless given.
                    maxLength: 253
                    pattern: ^/[!-~]*$
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  postLogoutRedirectURI:
                    description: Where the provider sends a browser that has signed out. It must be registered there.
                    maxLength: 2048
                    pattern: ^https?://
                    type: string
                  refresh:
                    description: Whether a refresh token renews a session; true unless given.
                    type: boolean
                  scopes:
                    description: What is asked for besides `openid`; unless given, `email` and `profile` where the provider has them.
                    items:
                      maxLength: 253
                      pattern: ^[!-~]+$
                      type: string
                    maxItems: 32
                    type: array
                type: object
                x-kubernetes-validations:
                - message: needs issuer, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.issuer))
                - message: needs clientID, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.clientID))
                - message: needs clientSecretRef, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.clientSecretRef))
              targetRefs:
                description: Gateways, ListenerSets, Ingresses or routes of any kind. A rule may also name the policy in an `ExtensionRef` filter.
                items:
                  description: An object in the policy's own namespace.
                  properties:
                    group:
                      description: Its API group; empty for a Service.
                      maxLength: 253
                      type: string
                    kind:
                      description: Its kind.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: One listener of a Gateway or ListenerSet, one named rule of a route, or one named port of a Service.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - group
                  - kind
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: each target must be a Gateway, a ListenerSet or a route of the group gateway.networking.k8s.io, or an Ingress of networking.k8s.io
                  rule: self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet', 'HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'] || t.group == 'networking.k8s.io' && t.kind == 'Ingress')
            type: object
          status:
            properties:
              ancestors:
                items:
                  properties:
                    ancestorRef:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        port:
                          type: integer
                        sectionName:
                          type: string
                      type: object
                    conditions:
                      items:
                        properties:
                          lastTransitionTime:
                            format: date-time
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          reason:
                            type: string
                          status:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        - status
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    controllerName:
                      type: string
                  type: object
                maxItems: 16
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
  name: backends.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: Backend
    plural: backends
    singular: backend
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.endpoints[0].address
      name: Address
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Fixed endpoints for a `backendRef` to name, where there is no Service.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              appProtocol:
                description: 'As on a Service''s port: `kubernetes.io/h2c` makes HTTPRoutes speak HTTP/2. GRPCRoutes always do.'
                type: string
              endpoints:
                description: Where requests go. With none, requests get 503.
                items:
                  properties:
                    address:
                      description: An IPv4 or IPv6 address, or a DNS name that each proxy resolves.
                      maxLength: 253
                      minLength: 1
                      type: string
                    port:
                      description: The port at that address.
                      maximum: 65535
                      minimum: 1
                      type: integer
                    zone:
                      description: Where it is, for a BackendPolicy's `failover.preferZone`.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - address
                  - port
                  type: object
                maxItems: 4096
                type: array
            required:
            - endpoints
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
    gateway.networking.k8s.io/policy: Direct
  name: backendpolicies.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: BackendPolicy
    plural: backendpolicies
    singular: backendpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRefs[0].kind
      name: Kind
      type: string
    - jsonPath: .spec.targetRefs[0].name
      name: Target
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How proxies pick, probe and connect to the endpoints of its targets.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              circuitBreaker:
                description: Bounds on what each proxy has in flight to the backend. A request beyond them gets 503.
                properties:
                  maxConnections:
                    description: Open connections; no bound unless given.
                    maximum: 4294967295
                    minimum: 0
                    type: integer
                  maxPendingRequests:
                    description: Requests that wait for a connection; no bound unless given.
                    maximum: 4294967295
                    minimum: 0
                    type: integer
                  maxRequests:
                    description: Requests in flight; no bound unless given.
                    maximum: 4294967295
                    minimum: 0
                    type: integer
                  maxRetries:
                    description: Retries in flight; 1024 unless given.
                    maximum: 4294967295
                    minimum: 0
                    type: integer
                type: object
              connection:
                description: The connections to endpoints.
                properties:
                  connectTimeout:
                    default: 5s
                    description: How long connecting may take, TLS included.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  idleTimeout:
                    description: Closes a connection that has had no request for this long; 1h unless given.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  keepalive:
                    description: Finds dead peers, by TCP keepalive and on HTTP/2 also by PING.
                    properties:
                      interval:
                        default: 5m
                        description: The time between probes. gRPC servers refuse PINGs more often than every 5m, unless configured otherwise.
                        maxLength: 28
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        type: string
                      timeout:
                        default: 20s
                        description: How long an answer may take.
                        maxLength: 28
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        type: string
                    type: object
                type: object
              failover:
                description: Where requests go while the usual endpoints are gone, or fail their `healthCheck` or `outlierDetection`.
                properties:
                  backendRefs:
                    description: Backends to use, in order, while no endpoint before is healthy. They get this backend's protocol and this policy, and keep their own BackendTLSPolicy.
                    items:
                      description: 'A Service, or a Backend (`group: chancery.dev`, `kind: Backend`).'
                      properties:
                        group:
                          description: Its API group; empty for core kinds.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                          type: string
                        port:
                          description: The Service's port. A Backend's endpoints have their own.
                          maximum: 65535
                          minimum: 1
                          type: integer
                      required:
                      - name
                      type: object
                    maxItems: 4
                    type: array
                  preferZone:
                    default: false
                    description: Whether a proxy uses other zones only while its own has no healthy endpoint, as with a Service's `trafficDistribution`.
                    type: boolean
                type: object
              headerCase:
                description: Over HTTP/1, `Title` gives the backend names like `Content-Type`, and `Preserve` gives clients the names as it spells them.
                enum:
                - Lower
                - Title
                - Preserve
                type: string
              healthCheck:
                description: Each proxy probes each endpoint, and sends nothing to one that fails.
                properties:
                  grpc:
                    description: Calls `grpc.health.v1.Health/Check`.
                    properties:
                      authority:
                        description: The probe's `:authority`. Unless given, the BackendTLSPolicy's hostname or the backend's own name.
                        pattern: ^[!-~]+$
                        type: string
                      expect:
                        default: Serving
                        description: '`Reachable` takes any gRPC answer as alive, for a server without the health service.'
                        enum:
                        - Serving
                        - Reachable
                        type: string
                      service:
                        description: The service to ask about; without it, the server as a whole.
                        type: string
                    type: object
                  healthyThreshold:
                    default: 1
                    description: How many must pass to bring it back.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                  http:
                    description: Sends a GET.
                    properties:
                      expectedStatuses:
                        description: The statuses that pass; 200 to 299 unless given.
                        items:
                          maximum: 599
                          minimum: 100
                          type: integer
                        type: array
                      host:
                        description: The probe's `Host`. Unless given, the BackendTLSPolicy's hostname or the backend's own name.
                        pattern: ^[!-~]+$
                        type: string
                      path:
                        description: What to get.
                        pattern: ^/[!-~]*$
                        type: string
                    required:
                    - path
                    type: object
                  interval:
                    default: 5s
                    description: The time between probes.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  tcp:
                    description: Only connects.
                    type: object
                  timeout:
                    default: 2s
                    description: How long a probe may take.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  unhealthyThreshold:
                    default: 3
                    description: How many probes in a row must fail to take an endpoint out.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of grpc, http, tcp
                  rule: '(has(self.grpc) ? 1 : 0) + (has(self.http) ? 1 : 0) + (has(self.tcp) ? 1 : 0) == 1'
              http2:
                description: For a backend that speaks HTTP/2.
                properties:
                  connectionWindow:
                    description: The same for all streams of a connection; 1Mi from clients and 64Mi from backends unless given.
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                  maxStreams:
                    description: How many streams one connection carries at once; 100 from clients and 1024 to backends unless given.
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  streamWindow:
                    description: How much of one stream may be on its way to the proxy; 64Ki unless given, which is the least.
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                type: object
              loadBalancer:
                description: How an endpoint is picked; `LeastRequest` unless given.
                properties:
                  by:
                    description: What `ConsistentHash` keeps on one endpoint.
                    properties:
                      name:
                        description: The name of the header, the cookie or the query's parameter.
                        type: string
                      ttl:
                        description: Give a client without the cookie one that lasts this long; `0s` makes it a session cookie.
                        maxLength: 28
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        type: string
                      type:
                        description: Where the value is.
                        enum:
                        - Header
                        - Cookie
                        - ClientAddress
                        - QueryParam
                        - URI
                        type: string
                    required:
                    - type
                    type: object
                    x-kubernetes-validations:
                    - message: Header, Cookie and QueryParam need a name, and ClientAddress and URI take none
                      rule: has(self.name) != (self.type in ['ClientAddress', 'URI'])
                    - message: ttl is for a Cookie
                      rule: '!has(self.ttl) || self.type == ''Cookie'''
                  type:
                    description: The algorithm.
                    enum:
                    - RoundRobin
                    - LeastRequest
                    - Random
                    - ConsistentHash
                    type: string
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: by goes with ConsistentHash, and with nothing else
                  rule: has(self.by) == (self.type == 'ConsistentHash')
              outlierDetection:
                description: Rests an endpoint whose real requests keep failing.
                properties:
                  baseEjectionTime:
                    default: 30s
                    description: How long the first ejection lasts; repeated ones last longer.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  consecutiveErrors:
                    default: 5
                    description: How many 5xx answers or connection failures in a row eject an endpoint.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                  interval:
                    default: 10s
                    description: How often ejected endpoints are considered for return.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  maxEjectionPercent:
                    default: 50
                    description: The largest share of endpoints that is out at once.
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              proxyProtocol:
                description: Starts each connection to an endpoint with the client's address. Clients then share no connection.
                properties:
                  version:
                    description: '`V1` is text, and `V2` binary; `V2` unless given.'
                    enum:
                    - V1
                    - V2
                    type: string
                type: object
              retryBudget:
                description: Bounds the retries in flight by the requests in flight, in place of `circuitBreaker.maxRetries`.
                properties:
                  minRetries:
                    default: 3
                    description: So many may be in flight however few requests there are.
                    maximum: 4294967295
                    minimum: 0
                    type: integer
                  percent:
                    default: 20
                    description: Their share of the requests.
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              sendTo:
                description: '`ServiceAddress` sends to a Service''s cluster IP in place of its pods, so that a mesh''s sidecar or kube-proxy picks one. A headless Service keeps its endpoints.'
                enum:
                - Endpoints
                - ServiceAddress
                type: string
              slowStart:
                description: A new endpoint's share of requests grows over time. It works with `RoundRobin` and `LeastRequest`.
                properties:
                  minPercent:
                    description: The part of a full share that it starts with; 10 unless given.
                    maximum: 100
                    minimum: 1
                    type: integer
                  window:
                    description: How long it takes to reach a full share.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                required:
                - window
                type: object
              targetRefs:
                description: Services, named ports of Services, or Backends.
                items:
                  description: An object in the policy's own namespace.
                  properties:
                    group:
                      description: Its API group; empty for a Service.
                      maxLength: 253
                      type: string
                    kind:
                      description: Its kind.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: One listener of a Gateway or ListenerSet, one named rule of a route, or one named port of a Service.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - group
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each target must be a Service of the group "" or a Backend of the group chancery.dev
                  rule: self.all(t, t.group == '' && t.kind == 'Service' || t.group == 'chancery.dev' && t.kind == 'Backend')
              tls:
                description: TLS to the backend, for what a BackendTLSPolicy cannot say. Where one of those applies, this does not.
                properties:
                  caCertificateRefs:
                    description: ConfigMaps or Secrets with a `ca.crt`; the proxy's system roots unless given.
                    items:
                      description: A reference to another object.
                      properties:
                        group:
                          description: Its API group; empty for core kinds.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 8
                    type: array
                  clientCertificateRef:
                    description: A TLS Secret to show the backend, in place of the Gateway's.
                    properties:
                      group:
                        description: Its API group; empty for core kinds.
                        type: string
                      kind:
                        description: Its kind.
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                        type: string
                    required:
                    - name
                    type: object
                  hostname:
                    description: Sent as SNI, and what the backend's certificate must be for.
                    maxLength: 253
                    minLength: 1
                    type: string
                  insecureSkipVerify:
                    default: false
                    description: Take any certificate. Traffic is then encrypted, but whoever gets in its way can read it.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: needs a hostname to verify
                  rule: has(self.hostname) || has(self.insecureSkipVerify) && self.insecureSkipVerify
            required:
            - targetRefs
            type: object
          status:
            properties:
              ancestors:
                items:
                  properties:
                    ancestorRef:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        port:
                          type: integer
                        sectionName:
                          type: string
                      type: object
                    conditions:
                      items:
                        properties:
                          lastTransitionTime:
                            format: date-time
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          reason:
                            type: string
                          status:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        - status
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    controllerName:
                      type: string
                  type: object
                maxItems: 16
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
    gateway.networking.k8s.io/policy: Inherited
  name: extensionpolicies.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: ExtensionPolicy
    plural: extensionpolicies
    singular: extensionpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRefs[0].kind
      name: Kind
      type: string
    - jsonPath: .spec.targetRefs[0].name
      name: Target
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Code of your own for the requests of its targets. It runs after authentication and limits. While the policy is broken, or a proxy rejects it, its targets answer 500.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              extProc:
                description: A service that implements `envoy.service.ext_proc.v3.ExternalProcessor`. It may change requests and responses, or answer itself, but cannot send a request to another rule.
                properties:
                  backendRef:
                    description: The service.
                    properties:
                      group:
                        description: Its API group; empty for core kinds.
                        type: string
                      kind:
                        description: Its kind.
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                        type: string
                      port:
                        description: The Service's port. A Backend's endpoints have their own.
                        maximum: 65535
                        minimum: 1
                        type: integer
                    required:
                    - name
                    type: object
                  failOpen:
                    default: false
                    description: Whether requests go on while it fails. Otherwise they are refused.
                    type: boolean
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  request:
                    description: What it gets of a request; `Headers` unless given.
                    enum:
                    - Nothing
                    - Headers
                    - StreamedBody
                    - BufferedBody
                    type: string
                  response:
                    description: What it gets of a response; `Headers` unless given.
                    enum:
                    - Nothing
                    - Headers
                    - StreamedBody
                    - BufferedBody
                    type: string
                  timeout:
                    description: How long to wait for each of its answers; 2s unless given.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: needs backendRef, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.backendRef))
              filters:
                description: HTTP filters as Envoy's documentation writes them, in order. An empty list switches off those of a broader policy. In a cluster, they are the operator's to allow.
                items:
                  properties:
                    name:
                      description: The filter's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    typed_config:
                      description: Its configuration, with its `@type`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - typed_config
                  type: object
                maxItems: 16
                type: array
              locked:
                default: false
                description: No other policy can replace or switch off the fields that this one sets.
                type: boolean
              lua:
                description: A script with `envoy_on_request` or `envoy_on_response`, as for Envoy's Lua filter. A request on which the first fails gets 500. In a cluster, it is the operator's to allow.
                properties:
                  configMapRef:
                    description: An entry of a ConfigMap, by default `script.lua` or the only one.
                    properties:
                      key:
                        description: The entry, if it is not the usual one.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                        type: string
                    required:
                    - name
                    type: object
                  inline:
                    description: The script itself.
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of inline, configMapRef
                  rule: 'has(self.mode) && self.mode == ''Disabled'' || ((has(self.inline) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1)'
              targetRefs:
                description: Gateways, ListenerSets, HTTPRoutes, GRPCRoutes or Ingresses.
                items:
                  description: An object in the policy's own namespace.
                  properties:
                    group:
                      description: Its API group; empty for a Service.
                      maxLength: 253
                      type: string
                    kind:
                      description: Its kind.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: One listener of a Gateway or ListenerSet, one named rule of a route, or one named port of a Service.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - group
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each target must be a Gateway, ListenerSet, HTTPRoute or GRPCRoute of the group gateway.networking.k8s.io, or an Ingress of networking.k8s.io
                  rule: self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet', 'HTTPRoute', 'GRPCRoute'] || t.group == 'networking.k8s.io' && t.kind == 'Ingress')
            required:
            - targetRefs
            type: object
          status:
            properties:
              ancestors:
                items:
                  properties:
                    ancestorRef:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        port:
                          type: integer
                        sectionName:
                          type: string
                      type: object
                    conditions:
                      items:
                        properties:
                          lastTransitionTime:
                            format: date-time
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          reason:
                            type: string
                          status:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        - status
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    controllerName:
                      type: string
                  type: object
                maxItems: 16
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
  name: gatewayparameters.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: GatewayParameters
    plural: gatewayparameters
    singular: gatewayparameters
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Replicas
      type: string
    - jsonPath: .spec.service.type
      name: Service
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How a Gateway's proxies are deployed in a cluster. A GatewayClass or a Gateway names it in its `parametersRef`, and each top-level field of the Gateway's replaces the class's.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              disruptionBudget:
                description: A PodDisruptionBudget for the proxies.
                properties:
                  maxUnavailable:
                    description: A number of proxies, or a percentage.
                    pattern: ^[0-9]{1,3}%$
                    x-kubernetes-int-or-string: true
                  minAvailable:
                    description: A number of proxies, or a percentage.
                    pattern: ^[0-9]{1,3}%$
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of minAvailable, maxUnavailable
                  rule: '(has(self.minAvailable) ? 1 : 0) + (has(self.maxUnavailable) ? 1 : 0) == 1'
              drainTime:
                description: How long a stopping proxy, or a changed listener, lets open connections finish.
                maxLength: 28
                pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                type: string
              hostPorts:
                description: Whether each listener's port is opened on the proxies' nodes too. A change of ports then replaces the proxies. Only a class's parameters may set it.
                type: boolean
              image:
                description: The Envoy image. Only a class's parameters may set it.
                type: string
              imagePullSecrets:
                description: Secrets in the Gateway's namespace with which to pull the image.
                items:
                  properties:
                    name:
                      description: The Secret's name.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
              logLevel:
                description: The least severe messages that Envoy logs; `warn` unless given. `debug` logs requests' headers.
                enum:
                - error
                - warn
                - info
                - debug
                type: string
              maxConnections:
                description: How many client connections each proxy keeps open at once; 50000 unless given.
                minimum: 1
                type: integer
              podPatch:
                description: A pod template that is merged into the proxies' own, with lists merged by name as `kubectl patch` does. The container is `envoy`. Only a class's parameters may set it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: How many proxies run. Leave it out to let an autoscaler decide.
                minimum: 0
                type: integer
              resources:
                description: As on a container.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              scheduling:
                description: Where the proxies run.
                properties:
                  affinity:
                    description: As on a pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As on a pod.
                    type: object
                  priorityClassName:
                    description: As on a pod. Only a class's parameters may set it.
                    type: string
                  tolerations:
                    description: As on a pod. Only a class's parameters may set them.
                    items:
                      description: The schema of a field whose type is Kubernetes' own, which checks it when we apply it.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  topologySpreadConstraints:
                    description: As on a pod.
                    items:
                      description: The schema of a field whose type is Kubernetes' own, which checks it when we apply it.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
              service:
                description: The Service in front of the proxies.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: For the Service alone.
                    type: object
                  externalTrafficPolicy:
                    description: As on a Service.
                    enum:
                    - Cluster
                    - Local
                    type: string
                  ipFamilyPolicy:
                    description: As on a Service; `PreferDualStack` in a cluster with IPv6, unless given.
                    enum:
                    - SingleStack
                    - PreferDualStack
                    - RequireDualStack
                    type: string
                  loadBalancerClass:
                    description: As on a Service.
                    type: string
                  type:
                    description: As on a Service; the controller's default unless given.
                    enum:
                    - LoadBalancer
                    - NodePort
                    - ClusterIP
                    type: string
                type: object
              unmanaged:
                description: You run the Envoys yourself, and Chancery deploys nothing.
                properties:
                  serviceAccountName:
                    description: The service account, in the Gateway's namespace, whose pods may connect as its proxies.
                    type: string
                  serviceName:
                    description: The Service, in the Gateway's namespace, whose address the Gateway reports.
                    type: string
                required:
                - serviceAccountName
                - serviceName
                type: object
              workload:
                description: '`DaemonSet` runs one proxy on each node, and ignores `replicas`; `Deployment` unless given.'
                enum:
                - Deployment
                - DaemonSet
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
    gateway.networking.k8s.io/policy: Inherited
  name: listenerpolicies.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: ListenerPolicy
    plural: listenerpolicies
    singular: listenerpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRefs[0].kind
      name: Kind
      type: string
    - jsonPath: .spec.targetRefs[0].name
      name: Target
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How the listeners of its targets treat connections. A change drains those listeners' connections.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              accessLog:
                description: One line of JSON for each request or TCP connection; on standard output unless given.
                properties:
                  disabled:
                    default: false
                    description: Writes no log.
                    type: boolean
                  fields:
                    description: The line's fields, in place of the usual ones.
                    items:
                      properties:
                        from:
                          description: Something that the proxy knows.
                          enum:
                          - Timestamp
                          - Client
                          - Method
                          - Host
                          - Uri
                          - Protocol
                          - HttpStatus
                          - GrpcStatus
                          - Flags
                          - Details
                          - DurationMillis
                          - Route
                          - Backend
                          - Upstream
                          - RxBytes
                          - TxBytes
                          - RequestId
                          - TraceId
                          - ServerName
                          - TlsVersion
                          type: string
                        name:
                          description: The field's name in the line.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9_.@-]+$
                          type: string
                        requestHeader:
                          description: A header of the request.
                          type: string
                        responseHeader:
                          description: A header of the response.
                          type: string
                        text:
                          description: Fixed text.
                          maxLength: 253
                          pattern: ^[ -~]*$
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of from, requestHeader, responseHeader, text
                        rule: '(has(self.from) ? 1 : 0) + (has(self.requestHeader) ? 1 : 0) + (has(self.responseHeader) ? 1 : 0) + (has(self.text) ? 1 : 0) == 1'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  filter:
                    description: Writes only some lines.
                    properties:
                      minDuration:
                        description: Requests or connections that last this long. Beside `minStatus`, either is enough.
                        maxLength: 28
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        type: string
                      minStatus:
                        description: Requests with this status or a higher one, and gRPC calls that fail.
                        maximum: 599
                        minimum: 100
                        type: integer
                      samplePercent:
                        description: The share that is written, of those or else of all.
                        maximum: 100
                        minimum: 0
                        type: number
                    type: object
                  openTelemetry:
                    description: Sends the lines to a collector as log records, in place of `path`.
                    properties:
                      backendRef:
                        description: The collector, which takes OTLP over gRPC.
                        properties:
                          group:
                            description: Its API group; empty for core kinds.
                            type: string
                          kind:
                            description: Its kind.
                            type: string
                          name:
                            description: Its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                            type: string
                          port:
                            description: The Service's port. A Backend's endpoints have their own.
                            maximum: 65535
                            minimum: 1
                            type: integer
                        required:
                        - name
                        type: object
                    required:
                    - backendRef
                    type: object
                  path:
                    default: /dev/stdout
                    description: The file on the proxy. In a cluster, only `/dev/stdout` or `/dev/stderr`.
                    pattern: ^/[ -~]+$
                    type: string
                type: object
              address:
                description: The IP address that the listener's port is opened on, in place of `--bind-address`. Listeners on one port share it.
                maxLength: 45
                type: string
              clientAddress:
                description: Whom to believe about the client's address. Without it, that is the connection's own.
                properties:
                  proxyProtocol:
                    default: false
                    description: Every connection to the port starts with a PROXY protocol header.
                    type: boolean
                  trustedCIDRs:
                    description: The address ranges of the proxies in front, whose `X-Forwarded-For` and other forwarding headers are believed.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  trustedHops:
                    description: How many proxies in front append to `X-Forwarded-For`. Forwarding headers are then believed from whoever connects.
                    maximum: 16
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: takes trustedHops or trustedCIDRs, not both
                  rule: '!(has(self.trustedHops) && has(self.trustedCIDRs))'
              clientCertificates:
                description: Validates the clients of single HTTPS listeners, as a Gateway's `tls.frontend` does for whole ports. A listener that has both is closed.
                properties:
                  caCertificateRefs:
                    description: ConfigMaps or Secrets with a `ca.crt`.
                    items:
                      description: A reference to another object.
                      properties:
                        group:
                          description: Its API group; empty for core kinds.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 8
                    minItems: 1
                    type: array
                  optional:
                    default: false
                    description: Admit clients that show no certificate. One that is shown must be valid.
                    type: boolean
                required:
                - caCertificateRefs
                type: object
              headerCase:
                description: Over HTTP/1, `Title` gives clients names like `Content-Type`, and `Preserve` gives backends the names as clients spell them.
                enum:
                - Lower
                - Title
                - Preserve
                type: string
              healthPath:
                description: 'A path that the proxy answers itself under every host, for load balancers: with 200, or with 503 once it is stopping.'
                maxLength: 253
                pattern: ^/[!-~]*$
                type: string
              http2:
                description: For clients that speak HTTP/2.
                properties:
                  connectionWindow:
                    description: The same for all streams of a connection; 1Mi from clients and 64Mi from backends unless given.
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                  maxStreams:
                    description: How many streams one connection carries at once; 100 from clients and 1024 to backends unless given.
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  streamWindow:
                    description: How much of one stream may be on its way to the proxy; 64Ki unless given, which is the least.
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                  webSockets:
                    default: false
                    description: Whether a WebSocket may be one stream of a connection (RFC 8441).
                    type: boolean
                type: object
              http3:
                description: Serves HTTPS listeners over QUIC too, on the UDP port of the same number, and tells clients so in `Alt-Svc`.
                properties:
                  advertisedPort:
                    description: The port that clients are told, if a load balancer has another than the listener.
                    maximum: 65535
                    minimum: 1
                    type: integer
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              limits:
                description: What clients may ask of a listener.
                properties:
                  maxConnections:
                    description: TCP connections that each proxy keeps open for the listener. Further ones are closed.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                  maxHeaderBytes:
                    description: The size of a request's headers, in whole KiB up to 8Mi; 60Ki unless given. More gets 431.
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                  maxHeaders:
                    description: The number of a request's headers; 100 unless given. More gets 431.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                  maxRequestsPerConnection:
                    description: Requests on one connection, after which it is drained.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                type: object
              path:
                description: What happens to a path before it is matched.
                properties:
                  escapedSlashes:
                    default: Keep
                    description: What `%2F` and `%5C` lead to. With `Keep` they reach the backend, unless they hide a guarded path or a dot segment.
                    enum:
                    - Redirect
                    - Reject
                    - Unescape
                    - Keep
                    type: string
                  mergeSlashes:
                    default: true
                    description: Makes one slash of several.
                    type: boolean
                  normalize:
                    default: true
                    description: Resolves `.` and `..` segments, and refuses those that escapes or parameters hide. Guards rely on it.
                    type: boolean
                type: object
              requestID:
                description: The ID that each request gets, which backends see in `X-Request-Id` and which access logs hold.
                properties:
                  header:
                    description: A further header that carries it.
                    maxLength: 253
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                  preserve:
                    default: false
                    description: Whether an ID that the client sent is kept, from `header` or else from `X-Request-Id`.
                    type: boolean
                  respond:
                    default: false
                    description: Whether the response carries it too.
                    type: boolean
                type: object
              shardedRoutes:
                description: Splits a listener's route table by host, so that a proxy builds only a part of it again for each edit. It pays from about a thousand hosts on, and costs each request a little. It has no effect on an HTTPS listener for one host.
                properties:
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              targetRefs:
                description: Gateways or ListenerSets, or their listeners. Plaintext listeners on one port share their settings.
                items:
                  description: An object in the policy's own namespace.
                  properties:
                    group:
                      description: Its API group; empty for a Service.
                      maxLength: 253
                      type: string
                    kind:
                      description: Its kind.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: One listener of a Gateway or ListenerSet, one named rule of a route, or one named port of a Service.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - group
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each target must be a Gateway or ListenerSet of the group gateway.networking.k8s.io
                  rule: self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet'])
              timeouts:
                description: For slow and idle clients.
                properties:
                  idle:
                    default: 1h
                    description: For a connection without a request, or a TCP connection without traffic.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  maxConnectionDuration:
                    default: 0s
                    description: Drains a connection at this age.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  requestHeaders:
                    default: 10s
                    description: For a request's headers, and for a TLS handshake. `0s` means none, as for the other time-outs.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  streamIdle:
                    default: 5m
                    description: For an HTTPRoute's request on which nothing flows, unless its own time-outs give it longer.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                type: object
              tls:
                description: For listeners that terminate TLS.
                properties:
                  ciphers:
                    description: Cipher suites for TLS 1.2 and older, by their OpenSSL names. Those of TLS 1.3 are fixed.
                    items:
                      type: string
                    maxItems: 32
                    type: array
                  maxVersion:
                    default: '1.3'
                    description: The newest version accepted.
                    enum:
                    - '1.0'
                    - '1.1'
                    - '1.2'
                    - '1.3'
                    type: string
                  minVersion:
                    default: '1.2'
                    description: The oldest version accepted.
                    enum:
                    - '1.0'
                    - '1.1'
                    - '1.2'
                    - '1.3'
                    type: string
                  sessionTimeout:
                    description: How long a TLS 1.2 session can be resumed, in whole seconds.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                type: object
              tracing:
                description: Sends spans to an OpenTelemetry collector.
                properties:
                  backendRef:
                    description: The collector, which takes OTLP over gRPC.
                    properties:
                      group:
                        description: Its API group; empty for core kinds.
                        type: string
                      kind:
                        description: Its kind.
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                        type: string
                      port:
                        description: The Service's port. A Backend's endpoints have their own.
                        maximum: 65535
                        minimum: 1
                        type: integer
                    required:
                    - name
                    type: object
                  samplingPercent:
                    description: The share of requests that is traced; 100 unless given.
                    maximum: 100
                    minimum: 0
                    type: number
                  serviceName:
                    description: The spans' `service.name`; the Gateway's `name.namespace` unless given.
                    type: string
                required:
                - backendRef
                type: object
            required:
            - targetRefs
            type: object
          status:
            properties:
              ancestors:
                items:
                  properties:
                    ancestorRef:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        port:
                          type: integer
                        sectionName:
                          type: string
                      type: object
                    conditions:
                      items:
                        properties:
                          lastTransitionTime:
                            format: date-time
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          reason:
                            type: string
                          status:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        - status
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    controllerName:
                      type: string
                  type: object
                maxItems: 16
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
  name: rolloutpolicies.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: RolloutPolicy
    plural: rolloutpolicies
    singular: rolloutpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRefs[0].name
      name: Gateway
      type: string
    - jsonPath: .status.conditions[?(@.type=="chancery.dev/RolledOut")].reason
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="chancery.dev/RolledOut")].message
      name: Proxies
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends each edit to a few of a Gateway's proxies first, and takes it back if they do worse than the others. Endpoints, certificates, keys and whatever tightens a guard go to all proxies at once.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              maxErrorIncrease:
                description: By how many percentage points a route's error rate may rise; 1 unless given.
                maximum: 100.0
                minimum: 0.0
                type: number
              steps:
                description: The steps before all proxies get the edit. Unless given, one proxy holds it for 30s, and then a quarter for 1m.
                items:
                  properties:
                    hold:
                      description: For how long they must do no worse than the others.
                      maxLength: 28
                      pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                      type: string
                    proxies:
                      description: How many proxies hold the edit, or a percentage such as `25%`. One of several proxies is always left to compare with.
                      minimum: 1
                      pattern: ^([1-9][0-9]{0,5}|[1-9][0-9]?%|100%)$
                      x-kubernetes-int-or-string: true
                  required:
                  - proxies
                  - hold
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              targetRefs:
                description: Gateways. Of two policies for one, the older applies.
                items:
                  description: An object in the policy's own namespace.
                  properties:
                    group:
                      description: Its API group; empty for a Service.
                      maxLength: 253
                      type: string
                    kind:
                      description: Its kind.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: One listener of a Gateway or ListenerSet, one named rule of a route, or one named port of a Service.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - group
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each target must be a whole Gateway of the group gateway.networking.k8s.io
                  rule: self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind == 'Gateway' && !has(t.sectionName))
            required:
            - targetRefs
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chancery
    gateway.networking.k8s.io/policy: Inherited
  name: trafficpolicies.chancery.dev
spec:
  group: chancery.dev
  names:
    categories:
    - chancery
    kind: TrafficPolicy
    plural: trafficpolicies
    singular: trafficpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRefs[0].kind
      name: Kind
      type: string
    - jsonPath: .spec.targetRefs[0].name
      name: Target
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'What happens to the requests of its targets and to their answers: limits, retries, rewrites, headers and pages.'
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              bandwidth:
                description: How fast bodies flow. All streams that one match of a rule admits share it, on each proxy.
                properties:
                  requestBytesPerSecond:
                    description: 'From clients: 1Ki or more, in whole KiB.'
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                  responseBytesPerSecond:
                    description: 'To clients: 1Ki or more, in whole KiB.'
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                type: object
              compression:
                description: Compresses responses for the clients that accept it.
                properties:
                  algorithms:
                    description: The first is preferred where a client has no preference; all three, `Zstd` first, unless given.
                    items:
                      enum:
                      - Zstd
                      - Brotli
                      - Gzip
                      type: string
                    maxItems: 3
                    type: array
                  contentTypes:
                    description: The types to compress; those of HTML, CSS, JavaScript, JSON, XML, SVG and plain text unless given.
                    items:
                      maxLength: 253
                      pattern: ^[!-~]+$
                      type: string
                    maxItems: 64
                    type: array
                  minBytes:
                    description: Smaller bodies stay as they are; 256 unless given.
                    pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                    x-kubernetes-int-or-string: true
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              cors:
                description: Lets pages of other origins call. A rule's own `CORS` filter takes its place.
                properties:
                  allowCredentials:
                    default: false
                    description: Whether browsers may send cookies and other credentials.
                    type: boolean
                  allowHeaders:
                    description: Request headers that pages may set. gRPC-Web adds its own.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                  allowMethods:
                    description: The methods that pages may use, besides GET, HEAD and POST. `*` is any.
                    items:
                      maxLength: 32
                      pattern: ^[!-~]+$
                      type: string
                    maxItems: 16
                    type: array
                  allowOrigins:
                    description: The origins whose pages may call, such as `https://app.example.com`. `*` stands for any leading labels of a host, or alone for any origin.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  exposeHeaders:
                    description: Response headers that pages may read. gRPC-Web adds its own.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                  maxAge:
                    description: For how many seconds browsers may keep the answer to a preflight; 5 unless given.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              credential:
                description: Gives the backend a credential from a Secret, in place of any that the client sent. While it is missing, the targets answer 500.
                properties:
                  header:
                    description: The header; `Authorization` unless given.
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  prefix:
                    description: What goes before it, such as `Bearer ` with its space.
                    maxLength: 63
                    pattern: ^[ -~]*$
                    type: string
                  secretRef:
                    description: An entry of a Secret, by default `credential`.
                    properties:
                      key:
                        description: The entry, if it is not the usual one.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: needs secretRef, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.secretRef))
              directResponse:
                description: Answers in place of the rule's backends, which it then need not have. Guards and limits apply first.
                properties:
                  body:
                    description: The body, as plain text of 64 KiB at most.
                    type: string
                  configMapRef:
                    description: An entry of a ConfigMap that holds the body, by default `body` or the only one.
                    properties:
                      key:
                        description: The entry, if it is not the usual one.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                        type: string
                    required:
                    - name
                    type: object
                  contentType:
                    description: The body's type; unless given, HTML if it starts with `<`, JSON if it is that, and else plain text.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[ -~]*$
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  status:
                    description: The status.
                    maximum: 599
                    minimum: 200
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: takes body or configMapRef, and not both
                  rule: has(self.mode) && self.mode == 'Disabled' || (!has(self.body) || !has(self.configMapRef))
                - message: needs status, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.status))
              errorPages:
                description: Replaces the answers that have certain statuses.
                properties:
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  pages:
                    description: The first that fits an answer is used.
                    items:
                      properties:
                        backendRef:
                          description: A service that makes the page, in place of `body`. It gets a GET for `/` with the status in `X-Code` and the client's `Accept` in `X-Format`, and its answer is the client's.
                          properties:
                            group:
                              description: Its API group; empty for core kinds.
                              type: string
                            kind:
                              description: Its kind.
                              type: string
                            name:
                              description: Its name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              description: Its namespace. Another one than this object's needs a ReferenceGrant there.
                              type: string
                            port:
                              description: The Service's port. A Backend's endpoints have their own.
                              maximum: 65535
                              minimum: 1
                              type: integer
                          required:
                          - name
                          type: object
                        body:
                          description: The body, as plain text of 64 KiB at most.
                          type: string
                        codes:
                          description: The statuses that it is for.
                          items:
                            maximum: 599
                            minimum: 400
                            type: integer
                          maxItems: 32
                          minItems: 1
                          type: array
                        configMapRef:
                          description: An entry of a ConfigMap that holds the body, by default `body` or the only one.
                          properties:
                            key:
                              description: The entry, if it is not the usual one.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                              type: string
                          required:
                          - name
                          type: object
                        contentType:
                          description: The body's type; unless given, HTML if it starts with `<`, JSON if it is that, and else plain text.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[ -~]*$
                          type: string
                        from:
                          description: Whose answers it is for; both unless given.
                          enum:
                          - Proxy
                          - Backend
                          type: string
                        status:
                          description: Its own status; that of the answer unless given.
                          maximum: 599
                          minimum: 200
                          type: integer
                      required:
                      - codes
                      type: object
                      x-kubernetes-validations:
                      - message: takes body or configMapRef, and not both
                        rule: '!has(self.body) || !has(self.configMapRef)'
                    maxItems: 16
                    minItems: 1
                    type: array
                type: object
                x-kubernetes-validations:
                - message: needs pages, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.pages))
              fault:
                description: Delays or fails requests on purpose, once they are admitted.
                properties:
                  abort:
                    description: Answers in place of the backend.
                    properties:
                      grpcStatus:
                        description: The number of the gRPC status.
                        maximum: 16
                        minimum: 1
                        type: integer
                      percent:
                        description: The share of requests; 100 unless given.
                        maximum: 100
                        minimum: 0
                        type: number
                      status:
                        description: The HTTP status.
                        maximum: 599
                        minimum: 200
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: needs exactly one of status, grpcStatus
                      rule: '(has(self.status) ? 1 : 0) + (has(self.grpcStatus) ? 1 : 0) == 1'
                  delay:
                    description: Holds requests back.
                    properties:
                      duration:
                        description: For how long.
                        maxLength: 28
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        type: string
                      percent:
                        description: The share of requests; 100 unless given.
                        maximum: 100
                        minimum: 0
                        type: number
                    required:
                    - duration
                    type: object
                  headers:
                    description: Only the requests that have all of these headers are affected.
                    items:
                      properties:
                        name:
                          description: The header's name.
                          type: string
                        value:
                          description: Its value, as plain text.
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 8
                    type: array
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              forwardedHeaders:
                description: Headers that tell the backend about the request, in place of any that the client sent. Those of all policies above a rule apply.
                items:
                  properties:
                    from:
                      description: What it holds. `CertificateVerdict` is `SUCCESS` for a client certificate that is verified, and else `NONE`.
                      enum:
                      - ClientAddress
                      - Host
                      - Port
                      - Scheme
                      - URI
                      - RequestID
                      - Certificate
                      - CertificateIssuer
                      - CertificateSubject
                      - CertificateVerdict
                      type: string
                    inResponse:
                      default: false
                      description: Whether it goes to the client instead.
                      type: boolean
                    name:
                      description: The header's name.
                      type: string
                  required:
                  - name
                  - from
                  type: object
                maxItems: 32
                type: array
              grpcWeb:
                description: Lets browsers call with gRPC-Web.
                properties:
                  allowCredentials:
                    default: false
                    description: Whether browsers may send cookies and other credentials.
                    type: boolean
                  allowHeaders:
                    description: Request headers that pages may set. gRPC-Web adds its own.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                  allowOrigins:
                    description: The origins whose pages may call, such as `https://app.example.com`. `*` stands for any leading labels of a host, or alone for any origin.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  exposeHeaders:
                    description: Response headers that pages may read. gRPC-Web adds its own.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                  maxAge:
                    description: For how many seconds browsers may keep the answer to a preflight; 5 unless given.
                    maximum: 4294967295
                    minimum: 1
                    type: integer
                type: object
              headers:
                description: Changes to headers. Those of all policies above a rule apply, the broadest first, and then the rule's own filters. Those of a locked policy come last.
                properties:
                  request:
                    default:
                      add: []
                      remove: []
                      set: []
                    description: On the way to the backend.
                    properties:
                      add:
                        description: Headers that go beside any of the same name.
                        items:
                          properties:
                            name:
                              description: The header's name.
                              type: string
                            value:
                              description: Its value, as plain text.
                              maxLength: 4096
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        maxItems: 32
                        type: array
                      remove:
                        description: The names of headers to remove.
                        items:
                          type: string
                        maxItems: 32
                        type: array
                      set:
                        description: Headers that replace any of the same name.
                        items:
                          properties:
                            name:
                              description: The header's name.
                              type: string
                            value:
                              description: Its value, as plain text.
                              maxLength: 4096
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                  response:
                    default:
                      add: []
                      remove: []
                      set: []
                    description: On the way to the client.
                    properties:
                      add:
                        description: Headers that go beside any of the same name.
                        items:
                          properties:
                            name:
                              description: The header's name.
                              type: string
                            value:
                              description: Its value, as plain text.
                              maxLength: 4096
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        maxItems: 32
                        type: array
                      remove:
                        description: The names of headers to remove.
                        items:
                          type: string
                        maxItems: 32
                        type: array
                      set:
                        description: Headers that replace any of the same name.
                        items:
                          properties:
                            name:
                              description: The header's name.
                              type: string
                            value:
                              description: Its value, as plain text.
                              maxLength: 4096
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                type: object
              hsts:
                description: Tells browsers to use only HTTPS for the host, in every answer over HTTPS.
                properties:
                  includeSubDomains:
                    default: false
                    description: Whether it holds for every name below the host too.
                    type: boolean
                  maxAge:
                    description: How long they remember it; a year unless given. `0s` makes them forget.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  preload:
                    default: false
                    description: Whether browsers' makers may put the host on their built-in list.
                    type: boolean
                type: object
              localRateLimit:
                description: A request over any of these limits gets 429. Each proxy counts on its own, over all of the policy's targets.
                items:
                  properties:
                    by:
                      description: Each combination of these values has its own allowance; with none there is one for all. Requests that lack a value share one.
                      items:
                        properties:
                          name:
                            description: The header's or the claim's name.
                            type: string
                          type:
                            description: A `Claim` counts only once a JWT provider has verified it.
                            enum:
                            - ClientAddress
                            - Header
                            - Claim
                            type: string
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - message: Header and Claim need a name, and ClientAddress takes none
                          rule: has(self.name) == (self.type != 'ClientAddress')
                      maxItems: 4
                      type: array
                    per:
                      description: 'The period: for `localRateLimit` 50ms or more, and for `rateLimit` 1s, 1m, 1h or 24h.'
                      maxLength: 28
                      pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                      type: string
                    requests:
                      description: How many requests may come in each period, and so also at once.
                      maximum: 4294967295
                      minimum: 1
                      type: integer
                  required:
                  - requests
                  - per
                  type: object
                maxItems: 16
                type: array
              locked:
                default: false
                description: No other policy or rule can change the fields that this one sets. Their rate limits apply in addition.
                type: boolean
              maxRequestBytes:
                description: 'The largest request body, or the most that a client may send in one gRPC stream. A larger one gets 413 (gRPC: 8): at once if it declares its length, and otherwise as soon as it passes the limit.'
                pattern: ^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$
                x-kubernetes-int-or-string: true
              rateLimit:
                description: A request over any of these limits gets 429. All proxies count together, over all of the policy's targets, in periods that start on the clock.
                properties:
                  failClosed:
                    default: false
                    description: Whether requests get 503 while the service or its store fails. Otherwise they pass.
                    type: boolean
                  limits:
                    description: The limits.
                    items:
                      properties:
                        by:
                          description: Each combination of these values has its own allowance; with none there is one for all. Requests that lack a value share one.
                          items:
                            properties:
                              name:
                                description: The header's or the claim's name.
                                type: string
                              type:
                                description: A `Claim` counts only once a JWT provider has verified it.
                                enum:
                                - ClientAddress
                                - Header
                                - Claim
                                type: string
                            required:
                            - type
                            type: object
                            x-kubernetes-validations:
                            - message: Header and Claim need a name, and ClientAddress takes none
                              rule: has(self.name) == (self.type != 'ClientAddress')
                          maxItems: 4
                          type: array
                        per:
                          description: 'The period: for `localRateLimit` 50ms or more, and for `rateLimit` 1s, 1m, 1h or 24h.'
                          maxLength: 28
                          pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                          type: string
                        requests:
                          description: How many requests may come in each period, and so also at once.
                          maximum: 4294967295
                          minimum: 1
                          type: integer
                      required:
                      - requests
                      - per
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  timeout:
                    description: How long to wait for the service; 250ms unless given.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: needs limits, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.limits))
              redirect:
                description: Redirects the requests whose path matches. The others go on to the rule's backends, or get 404 if it has none.
                properties:
                  hostname:
                    description: The host; the request's unless given.
                    maxLength: 253
                    pattern: ^[a-z0-9_.-]+$
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  pattern:
                    description: A regular expression. Each place where it matches the path is replaced, and the query stays.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  port:
                    description: The port; the scheme's own if that is given, and else the listener's.
                    maximum: 65535
                    minimum: 1
                    type: integer
                  replacement:
                    description: What goes there. `$1` to `$9` are the pattern's groups, and `$$` is a dollar sign.
                    maxLength: 1024
                    pattern: ^[ -~]*$
                    type: string
                  scheme:
                    description: The scheme; the request's unless given.
                    enum:
                    - http
                    - https
                    type: string
                  statusCode:
                    description: The status; 302 unless given.
                    enum:
                    - 301
                    - 302
                    - 303
                    - 307
                    - 308
                    maximum: 65535
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: needs pattern, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.pattern))
                - message: needs replacement, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.replacement))
              retry:
                description: Tries again on another endpoint. A rule's own `retry` wins, unless the policy is locked.
                properties:
                  attempts:
                    default: 2
                    description: How many tries may follow the first. Without the fields below, only what is safe to repeat is retried; 0 turns that off too.
                    maximum: 100
                    minimum: 0
                    type: integer
                  backoff:
                    description: The first retry waits a random time up to this long, and later ones longer; 25ms unless given.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  codes:
                    description: Also retry on these HTTP statuses. This replays calls too.
                    items:
                      maximum: 599
                      minimum: 400
                      type: integer
                    maxItems: 32
                    type: array
                  grpcCodes:
                    description: Also retry on these gRPC statuses, when they come before any message. This replays calls too.
                    items:
                      enum:
                      - Cancelled
                      - DeadlineExceeded
                      - Internal
                      - ResourceExhausted
                      - Unavailable
                      type: string
                    type: array
                  onReset:
                    default: false
                    description: Retry any method, and not only idempotent ones, when a backend's connection breaks. This replays a call that it may have acted on.
                    type: boolean
                type: object
              rewrite:
                description: Changes the path that the backend gets, after guards have judged the client's. A rule's own `URLRewrite` of the path takes its place. While it is invalid, the targets answer 500.
                properties:
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  pattern:
                    description: A regular expression. Each place where it matches the path is replaced, and the query stays.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  replacement:
                    description: What goes there. `$1` to `$9` are the pattern's groups, and `$$` is a dollar sign.
                    maxLength: 1024
                    pattern: ^[ -~]*$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: needs pattern, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.pattern))
                - message: needs replacement, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.replacement))
              stats:
                description: Counts the requests of each rule, with their status and duration, as `envoy_vhost_route_*`.
                properties:
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                type: object
              targetRefs:
                description: Gateways, ListenerSets, HTTPRoutes, GRPCRoutes or Ingresses.
                items:
                  description: An object in the policy's own namespace.
                  properties:
                    group:
                      description: Its API group; empty for a Service.
                      maxLength: 253
                      type: string
                    kind:
                      description: Its kind.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: One listener of a Gateway or ListenerSet, one named rule of a route, or one named port of a Service.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - group
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each target must be a Gateway, ListenerSet, HTTPRoute or GRPCRoute of the group gateway.networking.k8s.io, or an Ingress of networking.k8s.io
                  rule: self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet', 'HTTPRoute', 'GRPCRoute'] || t.group == 'networking.k8s.io' && t.kind == 'Ingress')
              timeouts:
                description: A rule's own `timeouts` win, unless the policy is locked.
                properties:
                  backendRequest:
                    description: For each try. None unless given.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  idle:
                    description: For a stream on which nothing flows. Unless given, an HTTPRoute has its listener's and a GRPCRoute has none.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                  request:
                    description: For the whole request, retries included. None unless given; `0s` also means none.
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    type: string
                type: object
              transcoding:
                description: Lets REST clients call the methods of GRPCRoutes by their `google.api.http` rules, and Connect clients by their names.
                properties:
                  descriptorSet:
                    description: What `protoc --include_imports --descriptor_set_out` or `buf build` writes.
                    properties:
                      configMapRef:
                        description: An entry of a ConfigMap, by default `descriptors` or the only one.
                        properties:
                          key:
                            description: The entry, if it is not the usual one.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: Its namespace. Another one than the policy's needs a ReferenceGrant there.
                            type: string
                        required:
                        - name
                        type: object
                      file:
                        description: The name of a `.binpb` or `.protoset` file among the served files. A cluster has none.
                        maxLength: 253
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: needs exactly one of configMapRef, file
                      rule: '(has(self.configMapRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1'
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  printDefaults:
                    default: false
                    description: Whether JSON has the fields that hold their default.
                    type: boolean
                  protoFieldNames:
                    default: false
                    description: Whether JSON has the names of the `.proto` file, in place of lowerCamelCase.
                    type: boolean
                  services:
                    description: The full names of the services to offer; all in the set unless given.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - message: needs descriptorSet, unless mode is Disabled
                  rule: has(self.mode) && self.mode == 'Disabled' || (has(self.descriptorSet))
              upgrades:
                description: What a client may turn its request into, besides a WebSocket.
                properties:
                  connect:
                    description: Serves CONNECT on the rules that match every path. `Forward` passes it to a backend that is a proxy. `Terminate` gives the client a TCP connection to the backend, on which no other rule's guard applies.
                    enum:
                    - Forward
                    - Terminate
                    type: string
                  mode:
                    description: '`Disabled` switches off what a broader policy sets, unless that is locked.'
                    enum:
                    - Enabled
                    - Disabled
                    type: string
                  protocols:
                    description: Values of `Upgrade`, such as `spdy/3.1`.
                    items:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9_.:/-]+$
                      type: string
                    maxItems: 16
                    type: array
                type: object
            required:
            - targetRefs
            type: object
          status:
            properties:
              ancestors:
                items:
                  properties:
                    ancestorRef:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        port:
                          type: integer
                        sectionName:
                          type: string
                      type: object
                    conditions:
                      items:
                        properties:
                          lastTransitionTime:
                            format: date-time
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          reason:
                            type: string
                          status:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        - status
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    controllerName:
                      type: string
                  type: object
                maxItems: 16
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
