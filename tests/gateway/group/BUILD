load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "group_test",
    size = "small",
    srcs = ["group_test.cc"],
    deps = [
        "//gateway/group",
        "//tests/gateway:fakes",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
