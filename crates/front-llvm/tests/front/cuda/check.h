#define CHECK(condition) if (!(condition)) __trap()
