# /etc/tickgate/tickgate.yaml
brokers: kafka.example.com:9093
kafka:
  security.protocol: SASL_SSL
  sasl.mechanism: SCRAM-SHA-512
  sasl.username: gateway
  sasl.password.file: /etc/tickgate/kafka-password

listen: 0.0.0.0:50051
http_listen: 0.0.0.0:9464
tls_cert: /etc/tickgate/tls.crt
tls_key: /etc/tickgate/tls.key
tokens: /etc/tickgate/tokens

state_dir: /var/lib/tickgate
# Leave the disk room for the checkpoints beside it, and 1 GiB more.
history_bytes: 20GiB
log_format: json

# The unit lets the gateway write to this folder.
# audit_log: /var/log/tickgate/audit.jsonl
