apiVersion: apps/v1
kind: Deployment
metadata:
  name: understudy-admin
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: understudy-admin }
  template:
    metadata:
      labels: { app.kubernetes.io/name: understudy-admin }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8081" }
    spec:
      # A Service named understudy-admin would set UNDERSTUDY_ADMIN_PORT, to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      containers:
        - name: admin
          image: understudy
          args: [admin, --config, /etc/understudy/understudy.yaml]
          envFrom:
            - configMapRef: { name: understudy-environment }
          env:
            - name: UNDERSTUDY_SECRET
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_SECRET } }
            - name: UNDERSTUDY_OTHER_SECRET
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_OTHER_SECRET, optional: true } }
            - name: UNDERSTUDY_ADMIN_TOKEN
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_ADMIN_TOKEN } }
            - name: UNDERSTUDY_REDIS
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_REDIS } }
            - name: UNDERSTUDY_STORE
              valueFrom: { secretKeyRef: { name: understudy, key: UNDERSTUDY_STORE } }
          ports:
            - { name: admin, containerPort: 8081 }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 1
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            # A mount with subPath would never see a change.
            - { name: config, mountPath: /etc/understudy, readOnly: true }
      volumes:
        - name: config
          configMap: { name: understudy-config }
---
apiVersion: v1
kind: Service
metadata:
  name: understudy-admin
spec:
  selector: { app.kubernetes.io/name: understudy-admin }
  ports:
    - { name: http, port: 8081, targetPort: admin }
