"""What is fetched next, and when: the scheduler, host queues and leases."""
