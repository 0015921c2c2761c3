# Up to one verifier per partition can work, and the topic is made with twelve.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: understudy-verifier
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: understudy-verifier }
  template:
    metadata:
      labels: { app.kubernetes.io/name: understudy-verifier }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8081" }
    spec:
      # A Service named understudy-admin would set UNDERSTUDY_ADMIN_PORT, to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      containers:
        - name: verifier
          image: understudy
          args: [verifier, --legacy, "http://legacy-direct", --status-port, "8081"]
          envFrom:
            - configMapRef: { name: understudy-environment }
          env:
            - name: UNDERSTUDY_SECRET
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_SECRET } }
            - name: UNDERSTUDY_OTHER_SECRET
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_OTHER_SECRET, optional: true } }
            - name: UNDERSTUDY_REDIS
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_REDIS } }
            - name: UNDERSTUDY_STORE
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_STORE } }
          ports:
            - { name: status, containerPort: 8081 }
          startupProbe:
            httpGet: { path: /healthz, port: status }
            periodSeconds: 1
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: status }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: status }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 400Mi }
            # The thread for huge bodies may take a gibibyte before it gives up on one.
            limits: { memory: 1536Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
