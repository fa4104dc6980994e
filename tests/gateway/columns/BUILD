load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "columns_test",
    size = "small",
    srcs = ["columns_test.cc"],
    deps = [
        "//gateway/columns",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
