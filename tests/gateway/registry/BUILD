load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "registry_test",
    size = "small",
    srcs = ["registry_test.cc"],
    deps = [
        "//gateway/registry",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
