apiVersion: 1
providers:
  - name: tickgate
    type: file
    options:
      path: /etc/tickgate
