# Addresses, for every role. A pod reads these when it starts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: understudy-environment
data:
  UNDERSTUDY_KAFKA: kafka:9092
  UNDERSTUDY_CANDIDATE: http://candidate
---
# The config file. The admin role follows it, so a change needs no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: understudy-config
data:
  understudy.yaml: |
    defaults: { ratio: 1, maxPerSecond: 500 }
    apis: []
