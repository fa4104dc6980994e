# A group: the pods divide the partitions, and relay to one another.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../replicas
patches:
  - path: member.yaml
