# Leaves a rehearsal-only instance one way out: `understudy db-proxy`, for SQL and for HTTP. See docs/guides/db-proxy.md.
# Apply it in the namespace of both, with the instance's pod labelled `understudy/role: rehearsal-instance` and the
# proxy's `understudy/role: db-proxy`. Policies add up, so no other may allow this pod egress.
# Then add to the gateway's environment, with the addresses of the two Services:
#   UNDERSTUDY_REHEARSAL_CONTAINED: "true"
#   UNDERSTUDY_REHEARSAL_URL: http://rehearsal-instance:3000
#   UNDERSTUDY_DB_PROXY: http://db-proxy:6432
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: understudy-rehearsal-instance
spec:
  podSelector:
    matchLabels:
      understudy/role: rehearsal-instance
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              understudy/role: db-proxy
      ports:
        - { protocol: TCP, port: 6432 }
    # The cluster's DNS, to find the proxy's Service.
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
