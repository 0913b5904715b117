/* Restores and stores a window's size, and fits the header bar to its width. */
#include "config.h"

#include "pv-window-private.h"

#include "session/core/pv-settings.h"

#define HEADER_SPACING 6

/* A subtitle of typical length, measured in the title's larger font. */
#define TITLE_SAMPLE "Recording · 88.8 s · 888 M spans · lost"
#define MAX_TITLE_SAMPLES 2

/* The compositor chooses the monitor, so assume the largest. */
static GdkRectangle
get_largest_monitor (GtkWidget *widget)
{
  GListModel *monitors = gdk_display_get_monitors (gtk_widget_get_display (widget));
  GdkRectangle available = { 0 };

  for (guint i = 0; i < g_list_model_get_n_items (monitors); i++)
    {
      g_autoptr (GdkMonitor) monitor = g_list_model_get_item (monitors, i);
      GdkRectangle area;

      gdk_monitor_get_geometry (monitor, &area);
      if (area.width > available.width)
        available = area;
    }

  return available;
}

static void
on_first_monitor (GdkSurface *surface, GdkMonitor *monitor, GtkWindow *window)
{
  g_signal_handlers_disconnect_by_func (surface, on_first_monitor, window);
  gtk_window_maximize (window);
}

static void
await_monitor (GtkNative *window)
{
  g_signal_connect_object (gtk_native_get_surface (window), "enter-monitor", G_CALLBACK (on_first_monitor),
                           window, 0);
}

/* Without input devices, weston assigns no output to a window until it is shown. It would maximize the window
 * to 0 × 0, and then close the connection because of the size mismatch. */
static void
maximize_window (PvWindow *self)
{
  if (gdk_display_get_default_seat (gtk_widget_get_display (GTK_WIDGET (self))) != nullptr)
    gtk_window_maximize (GTK_WINDOW (self));
  else
    g_signal_connect (self, "realize", G_CALLBACK (await_monitor), nullptr);
}

void
pv_window_restore_state (PvWindow *self)
{
  GdkRectangle available = get_largest_monitor (GTK_WIDGET (self));
  int width;
  int height;

  g_settings_get (pv_settings_get (), "window-size", "(ii)", &width, &height);
  bool is_too_large = available.width > 0 && (width > available.width || height > available.height);
  if (is_too_large)
    {
      width = MIN (width, available.width);
      height = MIN (height, available.height);
    }

  /* Only the compositor knows the work area, so maximize a window that is too large. */
  if (is_too_large || g_settings_get_boolean (pv_settings_get (), "window-maximized"))
    maximize_window (self);

  gtk_window_set_default_size (GTK_WINDOW (self), MAX (width, 1), MAX (height, 1));
}

void
pv_window_save_state (PvWindow *self)
{
  int width;
  int height;

  /* GTK keeps this at the size that the window last had while it was not maximized. */
  gtk_window_get_default_size (GTK_WINDOW (self), &width, &height);
  g_settings_set (pv_settings_get (), "window-size", "(ii)", width, height);
  g_settings_set_boolean (pv_settings_get (), "window-maximized",
                          gtk_window_is_maximized (GTK_WINDOW (self)));
}

static int
measure_min_width (gpointer widget)
{
  int width;

  gtk_widget_measure (widget, GTK_ORIENTATION_HORIZONTAL, -1, &width, nullptr, nullptr, nullptr);

  return width;
}

static int
measure_natural_width (gpointer widget)
{
  int width;

  gtk_widget_measure (widget, GTK_ORIENTATION_HORIZONTAL, -1, nullptr, &width, nullptr, nullptr);

  return width;
}

/* The result never decreases. Otherwise buttons would appear and disappear as a recording's subtitle
 * changes. */
static int
measure_title_width (PvWindow *self)
{
  g_autoptr (PangoLayout) sample = gtk_widget_create_pango_layout (self->header, TITLE_SAMPLE);
  int sample_width;

  pango_layout_get_pixel_size (sample, &sample_width, nullptr);

  /* A newer header bar shrinks the title before the search entry. */
  self->max_title_width =
      MAX (self->max_title_width, measure_natural_width (self->title) + measure_natural_width (self->search) -
                                      measure_min_width (self->search));

  return CLAMP (self->max_title_width, sample_width, MAX_TITLE_SAMPLES * sample_width);
}

void
pv_window_fit_header (PvWindow *self)
{
  AdwBin *const bins[] = { self->open_bin, self->save_bin, self->record_bin };
  bool has_source = gtk_widget_get_visible (self->source_buttons);
  int available = gtk_widget_get_width (GTK_WIDGET (self));

  if (available == 0)
    g_object_get (self, "default-width", &available, nullptr);

  available -=
      measure_min_width (self->header) - measure_min_width (self->title) + measure_title_width (self);
  for (guint i = 0; i < G_N_ELEMENTS (bins); i++)
    if (gtk_widget_get_visible (GTK_WIDGET (bins[i])))
      available += measure_min_width (bins[i]) + HEADER_SPACING;

  for (guint i = 0; i < G_N_ELEMENTS (bins); i++)
    {
      available -= measure_min_width (adw_bin_get_child (bins[i])) + HEADER_SPACING;
      gtk_widget_set_visible (GTK_WIDGET (bins[i]), has_source ? available >= 0 : bins[i] == self->open_bin);
    }
}
