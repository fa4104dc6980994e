load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "dispatch_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//dispatch/lanes",
        "//dispatch/shapes",
        "//dispatch/sources",
        "//dispatch/streams",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
