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
        "@conda//:absl",
        "@conda//:benchmark",
        "@conda//:simdjson",
    ],
)
