#include "config.h"

#include "pv-bar-layout.h"

#define GAP_PX 12
#define LINE_GAP_PX 3

typedef struct
{
  int min_width;
  int leading_width;
  int controls_width;
  int line_height;
} Sizes;

static Sizes
get_sizes (GtkWidget *bar)
{
  GtkRequisition leading_min, leading, controls_min, controls;

  gtk_widget_get_preferred_size (gtk_widget_get_first_child (bar), &leading_min, &leading);
  gtk_widget_get_preferred_size (gtk_widget_get_last_child (bar), &controls_min, &controls);

  return (Sizes){ MAX (leading_min.width, controls_min.width), leading.width, controls.width,
                  MAX (leading.height, controls.height) };
}

static bool
needs_wrap (const Sizes *sizes, int width)
{
  return width >= 0 && width < sizes->leading_width + GAP_PX + sizes->controls_width;
}

static GtkSizeRequestMode
get_request_mode (GtkWidget *bar)
{
  return GTK_SIZE_REQUEST_HEIGHT_FOR_WIDTH;
}

static void
measure_bar (GtkWidget *bar,
             GtkOrientation orientation,
             int for_size,
             int *minimum,
             int *natural,
             int *minimum_baseline,
             int *natural_baseline)
{
  Sizes sizes = get_sizes (bar);

  if (orientation == GTK_ORIENTATION_HORIZONTAL)
    {
      *minimum = sizes.min_width;
      *natural = sizes.leading_width + GAP_PX + sizes.controls_width;
    }
  else
    {
      *minimum = *natural =
          needs_wrap (&sizes, for_size) ? 2 * sizes.line_height + LINE_GAP_PX : sizes.line_height;
    }
}

static void
allocate_child (GtkWidget *child, int bar_width, GtkAllocation box)
{
  if (gtk_widget_get_direction (child) == GTK_TEXT_DIR_RTL)
    box.x = bar_width - box.x - box.width;

  gtk_widget_size_allocate (child, &box, -1);
}

static void
allocate_bar (GtkWidget *bar, int width, int height, int baseline)
{
  Sizes sizes = get_sizes (bar);
  int controls_width = MIN (sizes.controls_width, width);
  bool is_wrapped = needs_wrap (&sizes, width);

  allocate_child (
      gtk_widget_get_first_child (bar), width,
      (GtkAllocation){ 0, 0, is_wrapped ? width : width - controls_width - GAP_PX, sizes.line_height });
  allocate_child (gtk_widget_get_last_child (bar), width,
                  (GtkAllocation){ is_wrapped ? 0 : width - controls_width, height - sizes.line_height,
                                   controls_width, sizes.line_height });
}

GtkLayoutManager *
pv_bar_layout_new (void)
{
  return gtk_custom_layout_new (get_request_mode, measure_bar, allocate_bar);
}
