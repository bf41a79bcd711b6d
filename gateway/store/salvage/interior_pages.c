/* The layouts are those of SQLite's file format: "B-tree Pages" and "Pointer Map or Ptrmap Pages". */
#include "store/salvage/interior_pages.h"

#include "base/cursor.h"
#include "store/format/format.h"

#include <unistd.h>

#define PAGE_BYTES STORE_PAGE_SIZE
#define FIRST_MAP_PAGE 2
#define MAP_ENTRY_BYTES 5
#define MAP_ENTRIES (PAGE_BYTES / MAP_ENTRY_BYTES)
#define MAP_TYPE_CHILD 5

enum page_type { TABLE_INTERIOR = 0x05, TABLE_LEAF = 0x0d };
enum header_offset { CELL_COUNT = 3, CONTENT_START = 5, LAST_CHILD = 8, LEAF_CELLS = 8, INTERIOR_CELLS = 12 };

#define POINTER_BYTES 2
#define CHILD_BYTES 4
#define MOST_CHILDREN (PAGE_BYTES / (POINTER_BYTES + CHILD_BYTES + 1))
#define LONGEST_KEY 9
#define MOST_DEPTH 20

struct child {
    uint64_t first_id; /* First, so that children sort as numbers do. */
    uint32_t number;
};

static bool read_page(int fd, uint32_t number, uint8_t *page) {
    return number && pread(fd, page, PAGE_BYTES, (off_t)(number - 1) * PAGE_BYTES) == PAGE_BYTES;
}

static struct cursor cursor_at(const uint8_t *page, size_t offset) {
    return cursor_over(slice_skip(slice_from(page, PAGE_BYTES), offset));
}

static uint32_t number_at(const uint8_t *page, size_t offset, size_t size) {
    struct cursor in = cursor_at(page, offset);
    return (uint32_t)cursor_big_endian(&in, size);
}

static void put_number(uint8_t *at, size_t size, size_t number) {
    for (size_t i = 0; i < size; i++) at[size - 1 - i] = (uint8_t)(number >> 8 * i);
}

/* Seven bits to a byte, the highest first. The ninth byte has eight. */
static uint64_t read_key(struct cursor *in) {
    uint64_t key = 0;
    for (size_t i = 1; i < LONGEST_KEY; i++) {
        uint8_t byte = cursor_u8(in);
        key = key << 7 | (byte & 0x7f);
        if (byte < 0x80) return key;
    }
    return key << 8 | cursor_u8(in);
}

/* Writes backwards, and gives the key's start. The store's IDs need no ninth byte. */
static uint8_t *put_key_before(uint8_t *end, uint64_t key) {
    uint8_t *at = end - 1;
    *at = key & 0x7f;
    while ((key >>= 7) && end - at < LONGEST_KEY - 1) *--at = (key & 0x7f) | 0x80;
    return at;
}

static int compare_numbers(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool interior_pages_load(struct interior_pages *pages) {
    uint8_t map[PAGE_BYTES];
    for (uint32_t number = FIRST_MAP_PAGE; read_page(pages->fd, number, map); number += MAP_ENTRIES + 1) {
        for (size_t i = 0; i < MAP_ENTRIES; i++) {
            uint64_t parent = number_at(map, i * MAP_ENTRY_BYTES + 1, CHILD_BYTES);
            if (map[i * MAP_ENTRY_BYTES] == MAP_TYPE_CHILD &&
                !VECTOR_PUSH(&pages->links, parent << 32 | (number + 1 + i)))
                return false;
        }
    }
    VECTOR_SORT(&pages->links, compare_numbers);
    return true;
}

/* The lowest row ID beneath a page, or as near to it as can be read. False if it is no page of a table. */
static bool find_first_id(int fd, uint32_t number, uint64_t *id) {
    uint8_t page[PAGE_BYTES];
    size_t depth = 0;
    for (; depth < MOST_DEPTH && read_page(fd, number, page); depth++) {
        bool is_leaf = page[0] == TABLE_LEAF;
        if (!is_leaf && page[0] != TABLE_INTERIOR) break;
        struct cursor cell =
            cursor_at(page, number_at(page, is_leaf ? LEAF_CELLS : INTERIOR_CELLS, POINTER_BYTES));
        if (is_leaf)
            read_key(&cell); /* The row's size. */
        else
            number = (uint32_t)cursor_big_endian(&cell, CHILD_BYTES);
        *id = read_key(&cell);
        if (is_leaf) return true;
    }
    return depth > 0;
}

/* A page with more children than the map gives it is newer than the map, or the map is damaged. */
static bool is_sound(const uint8_t *page, const uint64_t *links, size_t count) {
    if (page[0] != TABLE_INTERIOR) return false;
    size_t cells = number_at(page, CELL_COUNT, POINTER_BYTES);
    if (cells + 1 != count) return cells >= count && cells < MOST_CHILDREN;
    for (size_t i = 0; i < count; i++) {
        size_t offset =
            i < cells ? number_at(page, INTERIOR_CELLS + i * POINTER_BYTES, POINTER_BYTES) : LAST_CHILD;
        uint64_t link = (links[0] >> 32 << 32) | number_at(page, offset, CHILD_BYTES);
        if (!bsearch(&link, links, count, sizeof link, compare_numbers)) return false;
    }
    return true;
}

/* Each cell has a child and the highest ID that may lie beneath it. The last child is in the header. */
static void write_page(uint8_t *page, const struct child *children, size_t count) {
    memset(page, 0, PAGE_BYTES);
    page[0] = TABLE_INTERIOR;
    uint8_t *pointer = page + INTERIOR_CELLS, *content = page + PAGE_BYTES;
    size_t cells = 0;
    while (cells + 1 < count && content - pointer >= POINTER_BYTES + CHILD_BYTES + LONGEST_KEY) {
        content = put_key_before(content, children[cells + 1].first_id - 1) - CHILD_BYTES;
        put_number(content, CHILD_BYTES, children[cells++].number);
        put_number(pointer, POINTER_BYTES, (size_t)(content - page));
        pointer += POINTER_BYTES;
    }
    put_number(page + CELL_COUNT, POINTER_BYTES, cells);
    put_number(page + CONTENT_START, POINTER_BYTES, (size_t)(content - page));
    put_number(page + LAST_CHILD, CHILD_BYTES, children[cells].number);
}

static size_t count_links_before(const struct interior_pages *pages, uint64_t parent) {
    size_t low = 0, high = pages->links.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pages->links.items[middle] >> 32 < parent)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void interior_pages_repair(const struct interior_pages *pages, uint32_t number, uint8_t *page) {
    size_t first = count_links_before(pages, number), end = count_links_before(pages, (uint64_t)number + 1);
    if (first == end || is_sound(page, pages->links.items + first, end - first)) return;
    struct child children[MOST_CHILDREN];
    size_t count = 0;
    for (size_t i = first; i < end && count < MOST_CHILDREN; i++) {
        children[count].number = (uint32_t)pages->links.items[i];
        count += find_first_id(pages->fd, children[count].number, &children[count].first_id);
    }
    qsort(children, count, sizeof *children, compare_numbers);
    /* SQLite takes no interior page with one child. The page of an index has none that belong to a table. */
    if (count == 1) read_page(pages->fd, children[0].number, page);
    if (count > 1) write_page(page, children, count);
}
