load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "line_file_test",
    size = "small",
    srcs = ["line_file_test.cc"],
    data = ["//tests/simulation:tsan.supp"],
    deps = [
        "//gateway/audit",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
