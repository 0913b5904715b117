#include "config.h"

#include "pv-log-item.h"
#include "session/core/pv-object.h"

struct _PvLogItem
{
  GObject parent_instance;

  guint position;
  CaptureLogEntry entry;
  char *text; /* owns entry.text; nullptr while the item is empty */
};

G_DEFINE_FINAL_TYPE (PvLogItem, pv_log_item, G_TYPE_OBJECT)

static guint changed_signal;

static void
pv_log_item_finalize (GObject *object)
{
  g_free (PV_LOG_ITEM (object)->text);

  G_OBJECT_CLASS (pv_log_item_parent_class)->finalize (object);
}

static void
pv_log_item_class_init (PvLogItemClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_log_item_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_log_item_init (PvLogItem *self)
{
}

PvLogItem *
pv_log_item_new (guint position)
{
  PvLogItem *self = g_object_new (PV_TYPE_LOG_ITEM, nullptr);

  self->position = position;
  return self;
}

guint
pv_log_item_get_position (PvLogItem *self)
{
  return self->position;
}

const CaptureLogEntry *
pv_log_item_get_entry (PvLogItem *self)
{
  return self->text != nullptr ? &self->entry : nullptr;
}

void
pv_log_item_set_entry (PvLogItem *self, const CaptureLogEntry *entry)
{
  if (g_strcmp0 (self->text, entry->text) == 0 &&
      capture_span_key_compare (&self->entry.key, &entry->key) == 0)
    return;

  g_free (self->text);
  self->entry = *entry;
  self->entry.text = self->text = g_strdup (entry->text);
  g_signal_emit (self, changed_signal, 0);
}
