from crawler import fixture_tests

test_fixtures = fixture_tests()
