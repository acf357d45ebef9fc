muster_test(pool LINKS muster_pool_linked)
muster_check_threads(pool)
