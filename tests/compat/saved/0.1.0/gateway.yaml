# Every key that a configuration file may have, in each form of value. Paths are in the test's folder.
brokers: [127.0.0.1:9092, 127.0.0.1:9093]
topics:
  - market_data.saved.*
  - signals.saved.*
connect_timeout: 1m30s
time_skew: 250ms
listen: 127.0.0.1:50051
http_listen: "127.0.0.1:9464"
shards: 3
lanes: 2
log_format: json
log_level: info

group: saved
advertise: 127.0.0.1:50051
state_dir: member
checkpoint_interval: 1h
session_timeout: 6s

tls_cert: gateway.crt
tls_key: gateway.key
tls_client_ca: authority.crt
tokens: tokens.yaml
insecure: false
peer_ca: authority.crt
peer_token_file: peer.token

max_request_bytes: 65536
max_symbols_per_request: 500
max_streams: 100
max_replays: 10
replay_readers: 2
max_outbox_bytes: 64KiB
max_buffered_bytes: 200MB
max_ring_bytes: 8MiB
max_rows: 10000
max_row_bytes: 1.5GiB
max_partitions: 100
max_payload_bytes: 900kB
max_payload_depth: 8

kafka:
  security.protocol: PLAINTEXT
  socket.keepalive.enable: true

topic_settings:
  signals.saved.marks:
    kind: bar
    spellings: {mark: close}
    time_zone: America/New_York
    price_scale: 10000
    look_back: 7d
    bulk: true
