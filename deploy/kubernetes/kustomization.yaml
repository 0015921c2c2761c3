# docs/guides/deploying.md says what to change here, and how to make the Secret named `understudy`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - settings.yaml
  - admin.yaml
  - verifier.yaml
  - legacy-with-gateway.yaml
images:
  - { name: understudy, newName: understudy, newTag: 0.1.0 }
  - { name: legacy, newName: legacy, newTag: current }
