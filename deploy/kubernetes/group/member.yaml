apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tickgate
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: tickgate
          args:
            - serve
            - --config=/etc/tickgate/config/tickgate.yaml
            # A state folder belongs to a replica or to one group, so this is named after the group.
            - --state-dir=/var/lib/tickgate/group-tickgate-$(POD_NAMESPACE)
            - --group=tickgate-$(POD_NAMESPACE)
            # The certificate must cover this name.
            - --advertise=$(POD_NAME).tickgate-pods.$(POD_NAMESPACE).svc:50051
            - --peer-ca=/etc/tickgate/tls/ca.crt
            - --peer-token-file=/etc/tickgate/access/peer-token
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
