# Who may use the gateway. `tickgate token` adds and revokes entries.
version: 1
principals:
  - name: "operator"
    sha256: "a410ee8e116fbf379bf4705bd871d3cbae5bd5ec00019183acebc6cce2213016"
    operator: true
  - name: "desk"
    sha256: "dde4e6cd9b8a9d7a938c43cf88c3a0319895672cb02d58b0ec3e12c3f1b62f03"
    topics: ["market_data.saved.equity.*"]
    symbols: ["MSFT", "SPXW"]
    symbol_prefixes: ["A"]
  - name: "quota"
    sha256: "39ecd599c81a9b30ea434762a63e2c22748c2fa1338f9904380aa7533fa41040"
    symbols: ["SPXW"]
    max_streams: 1
  - name: "members"
    sha256: "b6bcff7cb9b559113d39038974137c634ff94b33744e1928aa4f6fc44ec925ac"
    member: true
  - name: "risk.example.com"
    certificate: "risk.example.com"
    symbols: ["NVDA"]
