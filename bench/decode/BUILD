load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "decode",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//base:wire",
        "//market",
        "//tests/market:one_schema",
        "@conda//:absl",
        "@conda//:benchmark",
        "@conda//:simdjson",
    ],
)
