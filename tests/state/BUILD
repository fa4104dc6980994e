load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "fake_topic",
    testonly = True,
    hdrs = ["fake_topic.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//kafka",
        "@conda//:absl",
    ],
)

cc_library(
    name = "support",
    testonly = True,
    hdrs = ["support.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//state",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_test(
    name = "state_test",
    size = "small",
    srcs = [
        "follower_test.cc",
        "sorted_file_test.cc",
        "store_test.cc",
    ],
    deps = [
        ":fake_topic",
        ":support",
        "//kafka",
        "//state",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:rocksdb",
    ],
)
