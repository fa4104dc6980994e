load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "dispatch_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["tsan.supp"],
    deps = [
        "//dispatch",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
