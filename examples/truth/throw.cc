// SPDX-License-Identifier: GPL-2.0
/*
 * A calculator that reads an expression from each line of a file. It parses by
 * recursive descent, and throws when a line is wrong.
 */
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

struct Node {
	virtual ~Node() = default;
	virtual double value() const = 0;
};

using Tree = std::unique_ptr<Node>;

struct Number : Node {
	double number;

	explicit Number(double number) : number(number) {}
	double value() const override { return number; }
};

struct Operation : Node {
	char sign;
	Tree left, right;

	Operation(char sign, Tree left, Tree right)
		: sign(sign), left(std::move(left)), right(std::move(right)) {}

	double value() const override
	{
		double a = left->value(), b = right->value();

		switch (sign) {
		case '+':
			return a + b;
		case '-':
			return a - b;
		case '*':
			return a * b;
		}
		if (b == 0)
			throw std::domain_error("division by zero");
		return a / b;
	}
};

class Parser {
	std::istringstream in;

	char next()
	{
		char c = 0;

		in >> c;
		return c;
	}

	Tree factor()
	{
		double number;

		if (next() == '(') {
			Tree tree = sum();

			if (next() != ')')
				throw std::invalid_argument("expected )");
			return tree;
		}
		if (!(in.unget() >> number))
			throw std::invalid_argument("expected a number");
		return std::make_unique<Number>(number);
	}

	Tree chain(const std::string &signs, Tree (Parser::*operand)())
	{
		Tree tree = (this->*operand)();
		char sign;

		while (signs.find(sign = next()) != signs.npos)
			tree = std::make_unique<Operation>(sign, std::move(tree), (this->*operand)());
		in.unget();
		return tree;
	}

	Tree product() { return chain("*/", &Parser::factor); }

public:
	explicit Parser(const std::string &line) : in(line) {}
	Tree sum() { return chain("+-", &Parser::product); }
};

int main(int argc, char **argv)
{
	std::map<std::string, int> errors;
	std::string line;

	if (argc != 2) {
		std::cerr << "usage: throw FILE\n";
		return 2;
	}
	for (std::ifstream file(argv[1]); std::getline(file, line);) {
		try {
			std::cout << Parser(line).sum()->value() << '\n';
		} catch (const std::logic_error &error) {
			errors[error.what()]++;
		}
	}
	for (const auto &[what, count] : errors)
		std::cout << what << ": " << count << '\n';
}
