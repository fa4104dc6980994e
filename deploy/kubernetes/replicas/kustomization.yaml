# Replicas: each pod reads the whole feed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
configMapGenerator:
  - name: tickgate-config
    files:
      - tickgate.yaml
images:
  - name: tickgate
    newTag: 0.2.0
