// SPDX-License-Identifier: GPL-2.0
/* Parses and evaluates assignments, some of them faulty, and prints the variables by value. */
#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "count.h"

namespace calc
{
struct Error {
	const char *what;
};

inline void expect(bool is_met, const char *what)
{
	COUNT(expect);
	if (!is_met)
		throw Error{ what };
}

inline bool is_digit(char c)
{
	COUNT(is_digit);
	return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
	COUNT(is_letter);
	return c >= 'a' && c <= 'z';
}

struct Depth {
	int &depth;

	explicit Depth(int &counter) : depth(counter)
	{
		COUNT(Depth);
		expect(depth < 6, "too deep");
		depth++;
	}

	~Depth()
	{
		COUNT(~Depth);
		depth--;
	}
};

struct Lexer {
	const std::string &text;
	size_t at;

	char peek() const
	{
		COUNT(peek);
		return at < text.size() ? text[at] : 0;
	}

	void skip_blanks()
	{
		COUNT(skip_blanks);
		while (peek() == ' ')
			at++;
	}

	bool accept(char c)
	{
		COUNT(accept);
		skip_blanks();
		if (peek() != c)
			return false;
		at++;
		return true;
	}

	long number()
	{
		long value = 0;

		COUNT(number);
		while (is_digit(peek()))
			value = 10 * value + text[at++] - '0';
		return value;
	}

	std::string name()
	{
		size_t start = at;

		COUNT(name);
		while (is_letter(peek()))
			at++;
		expect(at > start, "no name");
		return text.substr(start, at - start);
	}
};

struct Step {
	char operation;
	long value;
};

template <typename T> struct Stack {
	std::vector<T> items;

	void push(T item)
	{
		COUNT(push);
		items.push_back(item);
	}

	T pop()
	{
		COUNT(pop);
		expect(!items.empty(), "no operand");
		T item = items.back();

		items.pop_back();
		return item;
	}
};

struct Variables {
	std::map<std::string, long> values;

	long look_up(const std::string &name) const
	{
		COUNT(look_up);
		auto found = values.find(name);

		expect(found != values.end(), "unknown");
		return found->second;
	}

	void assign(const std::string &name, long value)
	{
		COUNT(assign);
		values[name] = value;
	}
};

struct Parser {
	Lexer lexer;
	const Variables &variables;
	Stack<Step> steps;
	int depth;

	void emit(char operation, long value = 0)
	{
		COUNT(emit);
		steps.push({ operation, value });
	}

	void atom()
	{
		COUNT(atom);
		Depth inside(depth);

		if (lexer.accept('(')) {
			sum();
			expect(lexer.accept(')'), "no bracket");
		} else if (is_digit(lexer.peek())) {
			emit('#', lexer.number());
		} else {
			emit('#', variables.look_up(lexer.name()));
		}
	}

	char operation(const char *choices)
	{
		COUNT(operation);
		for (const char *choice = choices; *choice; choice++) {
			if (lexer.accept(*choice))
				return *choice;
		}
		return 0;
	}

	void product()
	{
		COUNT(product);
		atom();
		while (char found = operation("*/^%")) {
			atom();
			emit(found);
		}
	}

	void sum()
	{
		COUNT(sum);
		product();
		while (char found = operation("+-")) {
			product();
			emit(found);
		}
	}
};

namespace
{
inline long power(long base, long exponent)
{
	long result = 1;

	COUNT(power);
	for (; exponent > 0; exponent /= 2, base = base * base % 1009)
		result = exponent % 2 ? result * base % 1009 : result;
	return result;
}

inline long divide(long a, long b)
{
	COUNT(divide);
	expect(b, "division by zero");
	return a / b;
}

inline long common_divisor(long a, long b)
{
	COUNT(common_divisor);
	while (b) {
		a %= b;
		std::swap(a, b);
	}
	return a;
}
} // namespace

inline long apply(char operation, long a, long b)
{
	COUNT(apply);
	switch (operation) {
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b % 10007;
	case '/':
		return divide(a, b);
	case '%':
		return common_divisor(a, b);
	default:
		return power(a % 1009, b);
	}
}

inline void run_step(Stack<long> &stack, const Step &step)
{
	COUNT(run_step);
	if (step.operation == '#')
		return stack.push(step.value);
	long b = stack.pop();

	stack.push(apply(step.operation, stack.pop(), b));
}

inline long evaluate(const std::vector<Step> &steps)
{
	Stack<long> stack;

	COUNT(evaluate);
	for (const Step &step : steps)
		run_step(stack, step);
	return stack.pop();
}

inline void run_line(const std::string &line, Variables &variables)
{
	COUNT(run_line);
	Parser parser{ { line, 0 }, variables, {}, 0 };
	std::string target = parser.lexer.name();

	expect(parser.lexer.accept('='), "no assignment");
	parser.sum();
	variables.assign(target, evaluate(parser.steps.items));
}

inline bool try_line(const std::string &line, Variables &variables)
{
	COUNT(try_line);
	try {
		run_line(line, variables);
		return true;
	} catch (const Error &error) {
		puts(error.what);
		return false;
	}
}

struct Dice {
	unsigned int state;

	unsigned int roll(unsigned int sides)
	{
		COUNT(roll);
		state = state * 1664525 + 1013904223;
		return (state >> 16) % sides;
	}
};

inline void add_operand(std::string &line, Dice &dice)
{
	COUNT(add_operand);
	if (dice.roll(4))
		line += std::to_string(dice.roll(12));
	else
		line += char('a' + dice.roll(6));
}

inline std::string make_line(Dice &dice)
{
	COUNT(make_line);
	std::string line = { char('a' + dice.roll(6)), ' ', '=', ' ', '(' };

	add_operand(line, dice);
	for (int left = 1 + dice.roll(4); left--; add_operand(line, dice))
		line += "+-*/^%"[dice.roll(6)];
	return dice.roll(9) ? line + " )" : line;
}

using Entry = std::pair<const std::string *, long>;

inline bool is_larger(const Entry &a, const Entry &b)
{
	COUNT(is_larger);
	return a.second != b.second ? a.second > b.second : *a.first < *b.first;
}

inline std::vector<Entry> by_value(const Variables &variables)
{
	std::vector<Entry> entries;

	COUNT(by_value);
	for (const auto &entry : variables.values)
		entries.emplace_back(&entry.first, entry.second);
	std::sort(entries.begin(), entries.end(),
		  [](const Entry &a, const Entry &b) { return is_larger(a, b); });
	return entries;
}

inline void print(const Entry &entry)
{
	COUNT(print);
	printf("%s = %ld\n", entry.first->c_str(), entry.second);
}
} // namespace calc

int main(int argc, char **)
{
	calc::Dice dice{ (unsigned int)argc };
	calc::Variables variables;
	int failures = 0;

	for (int i = 0; i < 30; i++)
		failures += !calc::try_line(calc::make_line(dice), variables);
	for (const calc::Entry &entry : calc::by_value(variables))
		calc::print(entry);
	printf("%d failures\n", failures);
	return 0;
}
