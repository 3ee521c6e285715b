control_tree <- function(own, files) {
  root <- tempfile()
  for (path in names(files)) {
    dir.create(dirname(file.path(root, path)), FALSE, TRUE)
    writeLines(files[[path]], file.path(root, path))
  }
  writeLines(own, file.path(root, "own"))
  list(root = root, own = file.path(root, "own"))
}

test_that("the tightest limit of a control group and of those above it counts", {
  second <- control_tree("0::/jobs/one", list(
    "cpu.max" = "max 100000", "jobs/cpu.max" = "150000 100000",
    "jobs/one/cpu.max" = "400000 100000", "jobs/memory.max" = "max",
    "jobs/one/memory.max" = "1000000"
  ))
  expect_equal(do.call(cpu_quota, second), 1.5)
  expect_equal(do.call(available_memory, second), 1e6)
  first <- control_tree(c("5:cpuset:/", "4:memory:/outside", "3:cpu,cpuacct:/job"), list(
    "cpu/cpu.cfs_quota_us" = "-1", "cpu/cpu.cfs_period_us" = "100000",
    "cpu/job/cpu.cfs_quota_us" = "50000", "cpu/job/cpu.cfs_period_us" = "100000",
    "memory/memory.limit_in_bytes" = "2000000"
  ))
  expect_equal(do.call(cpu_quota, first), 0.5)
  expect_equal(do.call(available_memory, first), 2e6)
  expect_equal(cpu_quota(root = tempfile(), own = tempfile()), Inf)
})

test_that("the default threads respect OMP_THREAD_LIMIT and the affinity", {
  old <- Sys.getenv("OMP_THREAD_LIMIT", NA)
  on.exit(if (is.na(old)) Sys.unsetenv("OMP_THREAD_LIMIT") else Sys.setenv(OMP_THREAD_LIMIT = old))
  Sys.setenv(OMP_THREAD_LIMIT = "many")
  expect_gte(default_threads(), 1L)
  Sys.setenv(OMP_THREAD_LIMIT = "1")
  expect_identical(default_threads(), 1L)
  Sys.unsetenv("OMP_THREAD_LIMIT")
  skip_if_not(Sys.info()[["sysname"]] == "Linux")
  cores <- parallel::mcaffinity()
  on.exit(parallel::mcaffinity(cores), add = TRUE)
  parallel::mcaffinity(cores[1L])
  expect_identical(default_threads(), 1L)
})

test_that("a private stream leaves Box-Muller's saved normal alone", {
  kinds <- RNGkind(normal.kind = "Box-Muller")
  on.exit(RNGkind(normal.kind = kinds[2L]))
  set.seed(1)
  want <- rnorm(3)
  set.seed(1)
  first <- rnorm(1)
  with_private_stream(rnorm(5))
  expect_identical(c(first, rnorm(2)), want)
})
