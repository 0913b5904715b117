/* Fuzz target: Chrome's Trace Event JSON, through the JSON reader and the event assembler. */
#include "fuzz.h"

#define EVENTS                                                                                               \
  "{'ph':'X','name':'" FUZZ_CANARY "','cat':'c','ts':1.5,'dur':9,'pid':1,'tid':1,'args':{'a':[1e3, null]}}," \
  "{'ph':'B','name':'b\\u00e9\\n','ts':2,'pid':1,'tid':1},{'ph':'E','ts':'3','pid':1,'tid':1,'args':{'b':1}" \
  "},"                                                                                                       \
  "{'ph':'X','name':'over','ts':8,'dur':7,'pid':1,'tid':1,'bind_id':2,'flow_out':true},\n"                   \
  "{'ph':'B','name':'p','ts':4,'pid':'w','bind_id':2,'flow_in':true},{'ph':'B','name':'q','ts':6,'pid':'w'}" \
  ","                                                                                                        \
  "{'ph':'E','name':'p','ts':20,'pid':'w'},{'ph':'s','id':1,'ts':2,'pid':1,'tid':1},"                        \
  "{'ph':'f','id':1,'ts':5,'pid':'w'},{'ph':'b','name':'a','id2':{'local':1},'ts':1},"                       \
  "{'ph':'e','id2':{'local':1},'ts':4},{'ph':'S','name':'s','id':'0x1','ts':1},{'ph':'i','name':'i','ts':2}" \
  ","                                                                                                        \
  "{'ph':'C','name':'n','ts':3,'args':{'x':1.5,'y':'2'}},"                                                   \
  "{'ph':'M','name':'thread_name','pid':1,'tid':1,'args':{'name':'t'}},"                                     \
  "{'ph':'M','name':'process_sort_index','pid':1,'args':{'sort_index':-1}}"

void
fuzz_make_seeds (GPtrArray *seeds)
{
  static const char *const files[] = {
    "[" EVENTS "]",
    "{'other':{'a':['\\\\',true,-1]},'traceEvents':[" EVENTS ",{'ph':'X' 1},{}],'samples':[1]}",
  };

  for (guint i = 0; i < G_N_ELEMENTS (files); i++)
    g_ptr_array_add (seeds,
                     g_bytes_new_take (g_strdelimit (g_strdup (files[i]), "'", '"'), strlen (files[i])));
}

CaptureTrace *
fuzz_read (const uint8_t *data, size_t size)
{
  if (size == 0 || (data[0] != '[' && data[0] != '{'))
    return nullptr;

  return fuzz_check_written (fuzz_open (data, size));
}
