# The sidecar pattern: the gateway joins legacy's pod, and legacy's Service points at it. To switch it off, point the
# Service back. Copy the gateway's container into your own Deployment. It needs Kubernetes 1.30 or newer.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: legacy
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: legacy }
  template:
    metadata:
      labels: { app.kubernetes.io/name: legacy }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8081" }
    spec:
      # A Service named understudy-admin would set UNDERSTUDY_ADMIN_PORT, to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      initContainers:
        # A sidecar container starts before legacy and stops after it, so it publishes every last exchange.
        - name: gateway
          image: understudy
          restartPolicy: Always
          args: [gateway, --legacy, "http://127.0.0.1:3000", --status-port, "8081"]
          envFrom:
            - configMapRef: { name: understudy-environment }
          env:
            - name: UNDERSTUDY_SECRET
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_SECRET } }
            - name: UNDERSTUDY_OTHER_SECRET
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_OTHER_SECRET, optional: true } }
            - name: UNDERSTUDY_REDIS
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_REDIS } }
          ports:
            - { name: gateway, containerPort: 8080 }
            - { name: status, containerPort: 8081 }
          startupProbe:
            httpGet: { path: /healthz, port: status }
            periodSeconds: 1
            failureThreshold: 90
          # Neither of these depends on Kafka or Redis.
          livenessProbe:
            httpGet: { path: /healthz, port: status }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: status }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            # No CPU limit: throttling would delay clients.
            requests: { cpu: 250m, memory: 200Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
      containers:
        - name: legacy
          image: legacy
          ports:
            - { name: legacy, containerPort: 3000 }
          readinessProbe:
            tcpSocket: { port: legacy }
          lifecycle:
            # Requests keep coming until every node has heard that the pod is going.
            preStop:
              sleep: { seconds: 5 }
---
apiVersion: v1
kind: Service
metadata:
  name: legacy
spec:
  selector: { app.kubernetes.io/name: legacy }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
---
# For the verifier, which asks legacy only for retries and after a cutover.
apiVersion: v1
kind: Service
metadata:
  name: legacy-direct
spec:
  selector: { app.kubernetes.io/name: legacy }
  ports:
    - { name: http, port: 80, targetPort: 3000 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: legacy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: legacy }
