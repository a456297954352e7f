// SPDX-License-Identifier: GPL-2.0
/* Work for cc1. */

struct node {
	struct node *child[2];
	int key;
};

struct node **find(struct node **link, int key)
{
	while (*link && (*link)->key != key)
		link = &(*link)->child[key > (*link)->key];
	return link;
}

void sort(int *keys, int count)
{
	for (int i = 1; i < count; i++) {
		int key = keys[i], j;

		for (j = i; j && keys[j - 1] > key; j--)
			keys[j] = keys[j - 1];
		keys[j] = key;
	}
}
