def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=1, help="How many each correct kernel runs under")
