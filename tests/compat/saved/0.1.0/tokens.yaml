# Who may use the gateway. `tickgate token` adds and revokes entries.
version: 1
principals:
  - name: "operator"
    sha256: "6ffb2b3418ba4e3672ca2c549531e2b8354407a7d3801c4d0177afceef40a198"
    operator: true
  - name: "desk"
    sha256: "6c9e9e8c23060d080adbb1c78d3ae3734aa798db81191525aa9b1fdbe8a198f3"
    topics: ["market_data.saved.equity.*"]
    symbols: ["MSFT", "SPXW"]
    symbol_prefixes: ["A"]
  - name: "quota"
    sha256: "91e04e9feb00d035dec4bc41777e33c310820886272a3f52bbbc831c67fe6e46"
    symbols: ["SPXW"]
    max_streams: 1
  - name: "members"
    sha256: "efc3699b6aaebfa3f3deca904c577e4385f39a6952d616847f63fed8dd16581b"
    member: true
  - name: "risk.example.com"
    certificate: "risk.example.com"
    symbols: ["NVDA"]
