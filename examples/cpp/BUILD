load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "subscribe",
    srcs = ["subscribe.cc"],
    deps = [
        "//client",
        "@conda//:absl",
    ],
)
