# A test holds its table of spellings to the decoder's.
exports_files(
    ["payloads.md"],
    visibility = ["//tests/market:__pkg__"],
)
